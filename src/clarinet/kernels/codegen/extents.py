"""How a kernel comes by its sizes: as constants, or as arguments where they are symbolic."""

from collections.abc import Hashable, Mapping

from clarinet.symbolic import Extent, constant_factor, formula_of, is_static, simplified


def declare_extents(extents: Mapping[str, Extent]) -> tuple[dict[str, Extent], list[str]]:
    """The arguments, and the statements that declare the others.

    Multiples of one formula share an argument. That also lets the compiler see their factors.
    """
    arguments: dict[str, Extent] = {}
    names: dict[Hashable, str] = {}
    statements = []
    for name, n in extents.items():
        if is_static(n):
            statements.append(f"const int {name} = {simplified(n)};")
            continue
        factor = constant_factor(n)
        own = name if factor == 1 else f"{name}_over_{factor}"
        argument = names.setdefault(formula_of(n // factor), own)
        arguments[argument] = n // factor
        if argument != name:
            scale = f" * {factor}" if factor > 1 else ""
            statements.append(f"const int {name} = {argument}{scale};")
    return arguments, statements
