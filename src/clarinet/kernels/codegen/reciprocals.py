"""Division by an argument as a multiplication and a shift, after Granlund and Montgomery.

A routine runs in a loop over work-items, out of which the compiler lifts the reciprocals.
"""

from collections.abc import Iterator, Sequence


def reciprocals(divisors: Sequence[str]) -> Iterator[str]:
    """They are exact for every dividend below 2**31."""
    for n in divisors:
        yield f"const int {n}_shift = 62 - __builtin_clz(2 * (uint){n} - 1);"
        yield f"const ulong {n}_reciprocal = ((1UL << {n}_shift) - 1) / {n} + 1;"


def unravel_by_reciprocals(
    names: Sequence[str], radices: Sequence[str], steps: Sequence[int]
) -> Iterator[str]:
    """Declare `names` as the digits of `id`, each times its step."""
    rest = "id"
    for name, radix, step in reversed([*zip(names[1:], radices, steps[1:], strict=True)]):
        yield f"const int above_{name} = (uint){rest} * {radix}_reciprocal >> {radix}_shift;"
        yield f"const int {name} = ({rest} - above_{name} * {radix}) * {step};"
        rest = f"above_{name}"
    yield f"const int {names[0]} = {rest} * {steps[0]};"
