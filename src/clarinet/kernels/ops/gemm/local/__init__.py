"""The GEMM with tiles in local memory and split-K, for desktop GPUs."""
