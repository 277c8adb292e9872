"""Kernels that make each vector of the output from a few of the input."""
