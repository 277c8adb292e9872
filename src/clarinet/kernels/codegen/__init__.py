"""Writing OpenCL C: what every kernel is built with, whatever it computes."""
