"""Dot products of the small integers in two 32-bit words, as devices spell them."""

from dataclasses import dataclass

from clarinet.ir.types import INT8, INT16, DType

PTX = "defined(__NV_CL_C_VERSION) || defined(__NVPTX__)"
"""A preprocessor test that holds where the compiler may take NVIDIA's assembly."""


@dataclass(frozen=True)
class DotProduct:
    name: str
    element: DType
    condition: str
    """A preprocessor test that holds where the compiler may know this spelling."""
    scalar: str
    """Statements that return `sum` plus the dot product of the words `a` and `b`."""
    native: tuple[tuple[int, str], ...] = ()
    """The same for widths at which `b` and `sum` are vectors and halving them would be slower."""

    def source(self) -> str:
        """Defines <name>_<width>(a, b, sum) for every width."""
        functions = []
        for width in (1, 2, 4, 8, 16):
            vector, half = f"int{width if width > 1 else ''}", f"{self.name}_{width // 2}"
            by_halves = f"return ({vector})({half}(a, b.lo, sum.lo), {half}(a, b.hi, sum.hi));"
            body = {1: self.scalar, **dict(self.native)}.get(width, by_halves)
            functions.append(
                f"static inline {vector} {self.name}_{width}(int a, {vector} b, {vector} sum)\n"
                f"{{\n    {body}\n}}\n"
            )
        return "".join(functions)


PORTABLE = DotProduct(
    "dot_portable",
    INT8,
    "1",
    "const int4 p = convert_int4(as_char4(a)) * convert_int4(as_char4(b));\n"
    "    return sum + p.s0 + p.s1 + p.s2 + p.s3;",
)

CANDIDATES = (
    DotProduct(
        "dot_khronos",
        INT8,
        "defined(__opencl_c_integer_dot_product_input_4x8bit)",
        "return sum + dot(as_char4(a), as_char4(b));",
    ),
    DotProduct(
        "dot_arm",
        INT8,
        "defined(cl_arm_integer_dot_product_int8)",
        "return sum + arm_dot(as_char4(a), as_char4(b));",
    ),
    DotProduct(
        "dot_dp4a",
        INT8,
        PTX,
        'asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));\n    return sum;',
    ),
    DotProduct(
        "dot_pmaddwd",
        INT16,
        "defined(__AVX2__)",
        "return sum + (short)a * (short)b + (a >> 16) * (b >> 16);",
        (
            (4, "return sum + __builtin_ia32_pmaddwd128(as_short8((int4)(a)), as_short8(b));"),
            (8, "return sum + __builtin_ia32_pmaddwd256(as_short16((int8)(a)), as_short16(b));"),
        ),
    ),
)
"""In order of preference. A device uses the first that passes a probe, or else `PORTABLE`."""
