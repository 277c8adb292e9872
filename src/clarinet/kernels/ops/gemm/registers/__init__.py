"""The GEMM with register tiles, for CPUs and mobile GPUs."""
