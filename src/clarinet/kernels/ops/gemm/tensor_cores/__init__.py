"""The GEMM on NVIDIA's tensor cores."""
