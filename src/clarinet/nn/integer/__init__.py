"""Integer arithmetic on quantized tensors, which gives the same bits on every device."""
