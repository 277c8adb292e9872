"""Networks for Arm NN's builder, and the means to run them on the real Arm NN."""
