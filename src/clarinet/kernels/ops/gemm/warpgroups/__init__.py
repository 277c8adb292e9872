"""The GEMM on the asynchronous tensor cores of NVIDIA's Hopper."""
