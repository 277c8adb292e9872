"""What kernels count on about the memory that the runtime gives them."""

ALIGNMENT = 256
"""Every storage starts at a multiple of this many bytes."""
OVERFLOW_FLAGS = 16 << 10
"""How many there are, of a byte each."""
