"""Convolutions: the choice of algorithm, and those that are not a plain implicit GEMM."""
