"""Types, numbers and scalar expressions as OpenCL C."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from clarinet.ir.expression import Argument, Call, Expression, Literal
from clarinet.ir.operations import OPERATIONS
from clarinet.ir.types import BOOL, FLOAT16, FLOAT32, INT32, DType, compute_type

BYTES_IN_A_VECTOR = 16
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_FLOATS = {2: "half", 4: "float", 8: "double"}
PRELUDE_FUNCTIONS = {
    "at_least": "at_least({0}, {1})",
    "at_most": "at_most({0}, {1})",
    "nearest_byte": "nearest_byte{width}({0})",
    "erf_plus_one": "erf_plus_one({0})",
    "times_sigmoid": "times_sigmoid({0}, {1})",
    "rescale_once": "rescale_once({0}, {1}, {2}, {3})",
    "rectified_shift": (
        "as_{I}(as_{U}(at_least({0}, ({I})0)) + (({U})1 << as_{U}({1}) >> 1) >> as_{U}({1}))"
    ),
}
"""Operations that only the peephole rewrites make."""


def vector(scalar: str, width: int) -> str:
    return scalar if width == 1 else f"{scalar}{width}"


def lane(name: str, index: int, width: int) -> str:
    return name if width == 1 else f"{name}.s{index:x}"


def lanes(name: str, start: int, count: int) -> str:
    return f"{name}.s" + "".join(f"{index:x}" for index in range(start, start + count))


def joined(vector_type: str, parts: Sequence[str]) -> str:
    """One vector from scalars or shorter vectors."""
    return f"({vector_type})(\n" + ",\n".join(parts) + ")"


def gathered_words(pointer: str, places: str, width: int) -> str:
    """A word of four bytes from each of `places` after `pointer`, none of which is negative."""
    starts = (f"{pointer} + (uint){lane(places, i, width)}" for i in range(width))
    return joined(vector("uint", width), [f"as_uint(vload4(0, {x}))" for x in starts])


def combination(factors: Sequence[float], prefix: str) -> str:
    """The sum of the variables `prefix`0, `prefix`1 and so on, each times its factor."""
    terms = (
        f"{prefix}{i}" if factor == 1 else f"{number(factor, FLOAT32)} * {prefix}{i}"
        for i, factor in enumerate(factors)
        if factor
    )
    return " + ".join(terms)


def memory_type(dtype: DType) -> str:
    if dtype.kind == "f":
        return _FLOATS[dtype.itemsize]
    return ("" if dtype.kind == "i" else "u") + _INTEGERS[dtype.itemsize]


def register_type(dtype: DType, width: int = 1) -> str:
    return vector(memory_type(INT32 if dtype == BOOL else compute_type(dtype)), width)


def number(value: float, dtype: DType) -> str:
    if dtype.kind != "f":
        suffix = {"uint": "U", "long": "L", "ulong": "UL"}.get(memory_type(dtype), "")
        if value < 0 and value == np.iinfo(dtype).min:  # Its magnitude would not fit the type.
            return f"({int(value) + 1}{suffix} - 1)"
        return f"{int(value)}{suffix}"
    if not math.isfinite(value):
        return {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}[str(float(value))]
    return f"{np.float32(value)!s}f" if compute_type(dtype) == FLOAT32 else repr(float(value))


def splat(value: float, dtype: DType, width: int) -> str:
    if dtype == BOOL and width > 1:
        value = -int(value)  # A true lane has all its bits set.
    return f"({register_type(dtype, width)})({number(value, INT32 if dtype == BOOL else dtype)})"


def operation(
    name: str, operands: Sequence[str], dtype: DType, width: int, is_approximate: bool = False
) -> str:
    """An entry of `OPERATIONS` on variables of `dtype`."""
    if name in PRELUDE_FUNCTIONS:
        return PRELUDE_FUNCTIONS[name].format(
            *operands, I=vector("int", width), U=vector("uint", width), width=width
        )
    definition = OPERATIONS[name]
    spelling = (
        is_approximate and dtype == FLOAT32 and definition.approximate
    ) or definition.spelling(dtype)
    assert spelling is not None
    if name == "where":
        operands = [_as_mask(operands[0], dtype, width), *operands[1:]]
    text = spelling.format(*operands, T=register_type(dtype, width), width=width)
    if definition.is_predicate and register_type(dtype) not in ("float", "int"):
        return f"convert_{register_type(BOOL, width)}({text})"
    return text


def statements(
    expression: Expression,
    arguments: Sequence[str],
    width: int,
    fetch: Callable[..., str] | None = None,
    literals: Mapping[int, str] = {},
) -> list[str]:
    """Declarations that compute `expression` into a variable named `result`.

    `literals` has the variables that stand for some, by their places among its terms.
    """
    lines = []
    # Loads go first, because a compiler lifts none out of a loop from behind a line of assembly.
    ordered = sorted(enumerate(expression.terms), key=lambda x: not isinstance(x[1], Argument))
    for index, term in ordered:
        match term:
            case Argument(position):
                text = arguments[position]
            case Literal() if index in literals:
                text = f"({register_type(term.dtype, width)})({literals[index]})"
            case Literal():
                text = splat(term.value.item(), term.dtype, width)
            case Call("cast", (source,)):
                text = _cast(f"t{source}", expression.terms[source].dtype, term.dtype, width)
            case Call("narrow", (source,)):
                text = f"narrow_to_half{width}(t{source})"
            case Call("reinterpret", (source,)):
                text = f"as_{register_type(term.dtype, width)}(t{source})"
            case Call("fetch", parts) if fetch:
                text = fetch(*(f"t{i}" for i in parts))
            case Call(name, operands):
                dtype = expression.terms[operands[-1]].dtype
                text = operation(
                    name, [f"t{i}" for i in operands], dtype, width, expression.is_approximate
                )
        variable = "result" if index == len(expression.terms) - 1 else f"t{index}"
        lines.append(f"const {register_type(term.dtype, width)} {variable} = {text};")
    return lines


def _as_mask(condition: str, dtype: DType, width: int) -> str:
    """To choose between vectors, the condition's lanes must be as wide as theirs."""
    size = 4 if dtype == BOOL else compute_type(dtype).itemsize
    if size == 4 or width == 1:
        return condition
    mask = f"convert_{_INTEGERS[size]}{width}({condition})"
    return f"{mask} != 0" if size == 8 else mask  # Rusticl loses the sign bits of such a mask.


def _cast(name: str, source: DType, target: DType, width: int) -> str:
    if target == BOOL:
        return operation("not_equal", [name, splat(0, source, width)], source, width)
    if source == BOOL:
        name = f"{name} & 1"
    saturate = "_sat" if source.kind == "f" and target.kind != "f" else ""
    if saturate:  # Some drivers do not turn NaN into zero, though the standard says so.
        name = f"{name} == {name} ? {name} : {splat(0, source, width)}"
    converted = f"convert_{register_type(target, width)}{saturate}({name})"
    return f"round_to_half{width}({converted})" if target == FLOAT16 else converted
