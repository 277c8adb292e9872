"""How a kernel comes by its sizes: as constants, or as arguments where they vary."""

import math
from collections.abc import Hashable, Mapping, Sequence

from clarinet.symbolic import Extent, constant_factor, formula_of, is_static, simplified


def declare_extents(
    launches: Sequence[Mapping[str, Extent]],
) -> tuple[dict[str, list[Extent]], list[str]]:
    """The arguments with their value in each launch, and the statements that declare the others.

    Multiples of one formula share an argument. That also lets the compiler see their factors.
    """
    arguments: dict[str, list[Extent]] = {}
    names: dict[Hashable, str] = {}
    statements = []
    for name in launches[0]:
        values = [extents[name] for extents in launches]
        if is_static(*values) and len(set(map(simplified, values))) == 1:
            statements.append(f"const int {name} = {simplified(values[0])};")
            continue
        factor = math.gcd(*map(constant_factor, values))
        own = name if factor == 1 else f"{name}_over_{factor}"
        values = [n // factor for n in values]
        argument = names.setdefault(tuple(map(formula_of, values)), own)
        arguments[argument] = values
        if argument != name:
            scale = f" * {factor}" if factor > 1 else ""
            statements.append(f"const int {name} = {argument}{scale};")
    return arguments, statements
