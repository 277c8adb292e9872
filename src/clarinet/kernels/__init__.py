"""From nodes and a device profile to OpenCL C, launch sizes and packed weights."""
