"""What kernels count on about the memory that the runtime gives them."""

FLOATS_IN_A_LINE = 16
"""Of a CPU's cache."""
ALIGNMENT = 256
"""Every storage starts at a multiple of this many bytes."""
OVERFLOW_FLAGS = 16 << 10
"""How many there are, of a byte each."""

HEADER_FIELDS = 3
PERMIT, START, UPDATES = range(HEADER_FIELDS)
"""A cache that is updated in place has these int32 fields for each item of its batch. The runtime
sets the first. The kernel notes where its rows have started, and counts its launches."""
COPIED, ANYWHERE = 0, -1
"""Permits: for a new copy, and for memory that results share. A positive one is 1 more than the
only start at which the kernel may write."""
