"""Which nodes share a kernel, beyond a producer and its epilogue."""
