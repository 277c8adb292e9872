"""Packed dot products, of the small integers in two 32-bit words, as devices spell them."""

from dataclasses import dataclass

import numpy as np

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
    """The same for widths at which all three are vectors and halving them would be slower."""
    cpuid: tuple[int, str, int] | None = None
    """The subleaf of leaf 7, the register and the bit by which an x86 CPU says that it can."""
    adds_128: bool = False
    """Whether the instruction wants `a` unsigned, so that each of its bytes counts 128 more."""
    wider: "DotProduct | None" = None
    """One that the same devices have, for integers that do not fit in `element`."""

    @property
    def with_wider(self) -> list["DotProduct"]:
        return [self, *([self.wider] if self.wider else [])]

    def for_types(self, *dtypes: DType) -> "DotProduct | None":
        """This or the wider one, whichever can take integers of these types."""
        needed = np.result_type(*dtypes)
        return next((x for x in self.with_wider if np.can_cast(needed, x.element)), None)

    def source(self) -> str:
        """Defines <name>_<width>(a, b, sum) for every width."""
        functions = []
        for width in (1, 2, 4, 8, 16):
            vector, half = f"int{width if width > 1 else ''}", f"{self.name}_{width // 2}"
            by_halves = (
                f"return ({vector})({half}(a.lo, b.lo, sum.lo), {half}(a.hi, b.hi, sum.hi));"
            )
            body = {1: self.scalar, **dict(self.native)}.get(width, by_halves)
            head = f"{vector} {self.name}_{width}({vector} a, {vector} b, {vector} sum)"
            functions.append(f"static inline {head}\n{{\n    {body}\n}}\n")
        return "".join(functions)


def _in_plain_opencl(first_type: str) -> str:
    return (
        f"const int4 p = convert_int4(as_{first_type}4(a)) * convert_int4(as_char4(b));\n"
        "    return sum + p.s0 + p.s1 + p.s2 + p.s3;"
    )


PORTABLE = DotProduct("dot_portable", INT8, "1", _in_plain_opencl("char"))

_PAIRS = "return sum + (short)a * (short)b + (a >> 16) * (b >> 16);"


def _vnni(
    name: str,
    condition: str,
    cpuid: tuple[int, str, int],
    widths: tuple[int, ...],
    prefix: str = "",
) -> DotProduct:
    """In assembly, because drivers compile for older models of CPU, which lack it."""

    def native(instruction: str, first: str = "") -> tuple[tuple[int, str], ...]:
        kind = "x" if prefix else "v"  # That encoding reaches only the first 16 registers.
        operands = f'"+{kind}"(sum) : "{kind}"(a), "{kind}"(b)'
        call = f'__asm__("{prefix}{instruction} %2, %1, %0" : {operands});'
        return tuple((width, f"{first}{call}\n    return sum;") for width in widths)

    flip = "a ^= (int)0x80808080;\n    "
    # Or the compiler flips before it broadcasts, which then cannot be done by the load.
    as_it_is = '__asm__("" : "+v"(a));\n    '
    scalar = flip + _in_plain_opencl("uchar")
    pairs = DotProduct(f"{name}_pairs", INT16, condition, _PAIRS, native("vpdpwssd"))
    vectors = native("vpdpbusd", as_it_is + flip)
    return DotProduct(name, INT8, condition, scalar, vectors, cpuid, adds_128=True, wider=pairs)


def _pmaddwd(name: str, condition: str, *widths: int) -> DotProduct:
    body = (
        "typedef short pairs __attribute__((vector_size(sizeof a)));\n    return sum + "
        "__builtin_ia32_pmaddwd{}(__builtin_astype(a, pairs), __builtin_astype(b, pairs));"
    )
    return DotProduct(
        name, INT16, condition, _PAIRS, tuple((n, body.format(32 * n)) for n in widths)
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
    _vnni(
        "dot_vnni512", "defined(__x86_64__) && defined(__AVX512VL__)", (0, "ecx", 11), (4, 8, 16)
    ),
    _vnni(
        "dot_vnni256", "defined(__x86_64__) && defined(__AVX2__)", (1, "eax", 4), (4, 8), "%{vex%} "
    ),
    _pmaddwd("dot_pmaddwd512", "defined(__AVX512BW__)", 4, 8, 16),
    _pmaddwd("dot_pmaddwd", "defined(__AVX2__)", 4, 8),
)
"""In order of preference. A device uses the first that passes a probe, or else `PORTABLE`."""
