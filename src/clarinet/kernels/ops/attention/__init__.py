"""Attention: flash kernels for each kind of device, and their forms for decoding."""
