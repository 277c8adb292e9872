"""Packed dot products, of the small integers in two 32-bit words, as devices spell them."""

import re
from dataclasses import dataclass, replace

import numpy as np

from clarinet.ir.types import INT8, INT16, DType
from clarinet.kernels.targets.languages import NEEDS_OPENCL_C_3, enabling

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
    hwcap: int | None = None
    """The bit of `AT_HWCAP` by which Linux says that an Arm CPU can."""
    language: str = ""
    """`NEEDS_OPENCL_C_3`, if only that version has it."""
    short_sums: tuple[tuple[int, str], ...] = ()
    """By width, one of unsigned by signed bytes that leaves two 16-bit sums in each word."""
    takes_unsigned: bool = False
    """Whether a kernel's `a` is unsigned, so that it has to flip the top bits before the call."""

    @property
    def bias(self) -> int:
        """How much more than its value each byte of a kernel's `a` counts."""
        return 128 * (self.adds_128 - self.takes_unsigned)

    @property
    def with_wider(self) -> list["DotProduct"]:
        return [self, *([self.wider] if self.wider else [])]

    def for_types(self, *dtypes: DType) -> "DotProduct | None":
        """This or the wider one, whichever can take integers of these types."""
        needed = np.result_type(*dtypes)
        return next((x for x in self.with_wider if np.can_cast(needed, x.element)), None)

    def source(self) -> str:
        """Defines <name>_<width>(a, b, sum) for every width."""
        # A vendor's compiler may refuse an extension's functions until it is enabled.
        extensions = re.findall(r"defined\((cl_\w+)\)", self.condition + self.scalar)
        functions = [self.language, *map(enabling, extensions)]
        for width in (1, 2, 4, 8, 16):
            vector, half = f"int{width if width > 1 else ''}", f"{self.name}_{width // 2}"
            by_halves = (
                f"return ({vector})({half}(a.lo, b.lo, sum.lo), {half}(a.hi, b.hi, sum.hi));"
            )
            body = {1: self.scalar, **dict(self.native)}.get(width, by_halves)
            head = f"{vector} {self.name}_{width}({vector} a, {vector} b, {vector} sum)"
            functions.append(f"static inline {head}\n{{\n    {body}\n}}\n")
        for width, body in self.short_sums:
            vector = f"int{width}"
            head = f"{vector} {self.name}_short_{width}({vector} a, {vector} b, {vector} sum)"
            functions.append(f"static inline {head}\n{{\n    {body}\n}}\n")
        return "".join(functions)


def _in_plain_opencl(first_type: str) -> str:
    return (
        f"const int4 p = convert_int4(as_{first_type}4(a)) * convert_int4(as_char4(b));\n"
        "    return sum + p.s0 + p.s1 + p.s2 + p.s3;"
    )


PORTABLE = DotProduct("dot_portable", INT8, "1", _in_plain_opencl("char"))

_FLIP = "a ^= (int)0x80808080;\n    "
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

    # Or the compiler flips before it broadcasts, which then cannot be done by the load.
    as_it_is = '__asm__("" : "+v"(a));\n    '
    scalar = _FLIP + _in_plain_opencl("uchar")
    pairs = DotProduct(f"{name}_pairs", INT16, condition, _PAIRS, native("vpdpwssd"))
    vectors = native("vpdpbusd", as_it_is + _FLIP)
    return DotProduct(name, INT8, condition, scalar, vectors, cpuid, adds_128=True, wider=pairs)


def _pmaddwd(name: str, condition: str, *widths: int) -> DotProduct:
    body = (
        "typedef short pairs __attribute__((vector_size(sizeof a)));\n    return sum + "
        "__builtin_ia32_pmaddwd{}(__builtin_astype(a, pairs), __builtin_astype(b, pairs));"
    )
    of_bytes = (
        "typedef char bytes __attribute__((vector_size(sizeof a)));\n    "
        "typedef short pairs __attribute__((vector_size(sizeof a)));\n    "
        "return __builtin_astype(__builtin_astype(sum, pairs) + __builtin_ia32_pmaddubsw{}("
        "__builtin_astype(a, bytes), __builtin_astype(b, bytes)), __typeof__(sum));"
    )
    native, short_sums = (tuple((n, x.format(32 * n)) for n in widths) for x in (body, of_bytes))
    return DotProduct(name, INT16, condition, _PAIRS, native, short_sums=short_sums)


def _bytes(name: str, condition: str, value: str, *, adds_128: bool = False) -> DotProduct:
    flip = _FLIP if adds_128 else ""
    return DotProduct(name, INT8, condition, f"{flip}return {value};", adds_128=adds_128)


_HAS_KHRONOS = "defined(__opencl_c_integer_dot_product_input_4x8bit)"
KHRONOS = _bytes("dot_khronos", _HAS_KHRONOS, "sum + dot(as_char4(a), as_char4(b))")
KHRONOS_MIXED = _bytes(
    "dot_khronos_mixed", _HAS_KHRONOS, "sum + dot(as_uchar4(a), as_char4(b))", adds_128=True
)
KHRONOS_PACKED = _bytes(
    "dot_khronos_packed",
    "defined(__opencl_c_integer_dot_product_input_4x8bit_packed)",
    "sum + dot_4x8packed_ss_int(as_uint(a), as_uint(b))",
)
ARM_ACCUMULATING = _bytes(
    "dot_arm_acc",
    "defined(cl_arm_integer_dot_product_accumulate_int8)",
    "arm_dot_acc(as_char4(a), as_char4(b), sum)",
)
QUALCOMM = _bytes(
    "dot_qcom",
    "defined(cl_qcom_dot_product8)",
    "qcom_dot8_acc(as_uint(b), as_uint(a), sum)",
    adds_128=True,
)
# By the chip, because for one that lacks an instruction the compiler may end the process.
AMD_SDOT4 = _bytes(
    "dot_amd_sdot4",
    " || ".join(f"defined(__gfx{n}__)" for n in (906, 908, "90a", 942, *range(1030, 1037))),
    "__builtin_amdgcn_sdot4(a, b, sum, false)",
)
AMD_SUDOT4 = _bytes(
    "dot_amd_sudot4",
    "defined(__GFX11__) || defined(__GFX12__)",
    "__builtin_amdgcn_sudot4(true, a, true, b, sum, false)",
)
# In assembly, because drivers may compile for a generic Arm CPU, which lacks it.
_SDOT = r'".arch_extension dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b)'
NEON = replace(
    PORTABLE,
    name="dot_neon",
    condition="defined(__aarch64__)",
    native=((4, f"__asm__({_SDOT});\n    return sum;"),),
    hwcap=20,
)


def first_known(*spellings: DotProduct) -> DotProduct:
    """Leaves the choice to the preprocessor, for a GPU whose driver cannot be probed."""
    (adds_128,) = {x.adds_128 for x in spellings}
    plain = _FLIP + _in_plain_opencl("uchar") if adds_128 else PORTABLE.scalar
    branches = "#el".join(f"if {x.condition}\n    {x.scalar}\n" for x in spellings)
    body = f"// Each driver has its own spelling.\n#{branches}#else\n    {plain}\n#endif"
    return DotProduct("dot_bytes", INT8, "1", body, adds_128=adds_128)


CANDIDATES = (
    ARM_ACCUMULATING,
    KHRONOS,
    _bytes(
        "dot_arm",
        "defined(cl_arm_integer_dot_product_int8)",
        "sum + arm_dot(as_char4(a), as_char4(b))",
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
    NEON,
    KHRONOS_PACKED,
    QUALCOMM,
    KHRONOS_MIXED,
    AMD_SDOT4,
    AMD_SUDOT4,
    # Some compilers define the macros of features only from that version on.
    *(
        replace(x, name=f"{x.name}_cl3", language=NEEDS_OPENCL_C_3)
        for x in (KHRONOS, KHRONOS_PACKED, KHRONOS_MIXED)
    ),
)
"""In order of preference. A device uses the first that passes a probe, or else `PORTABLE`."""
