"""Lines by which a program asks for an extension, or a later version of OpenCL C than 1.2."""

NEEDS_OPENCL_C_2 = "// Build this with -cl-std=CL2.0.\n"
NEEDS_OPENCL_C_3 = "// Build this with -cl-std=CL3.0.\n"


def language_of(source: str) -> str:
    """What `-cl-std` has to be for it."""
    if NEEDS_OPENCL_C_3 in source:
        return "CL3.0"
    return "CL2.0" if NEEDS_OPENCL_C_2 in source else "CL1.2"


def enabling(extension: str) -> str:
    """Lines that enable it, where the compiler has it."""
    return f"#ifdef {extension}\n#pragma OPENCL EXTENSION {extension} : enable\n#endif\n"
