"""Symbolic extents: sizes as formulas, and the guards under which a trace holds."""

from clarinet.symbolic.environment import ShapeEnv
from clarinet.symbolic.extents import (
    Extent,
    Symbolic,
    constant_factor,
    depends_on_data,
    divide,
    exact_quotient,
    formula_of,
    greatest_common_divisor,
    indicator,
    is_multiple,
    is_static,
    maximum,
    minimum,
    new_symbol,
    rough_size,
    settled,
    simplified,
    surely_at_most,
    surely_equal,
    typical,
)
from clarinet.symbolic.formulas import Formulas
from clarinet.symbolic.substitution import mapped_extents

__all__ = [
    "Extent",
    "Formulas",
    "ShapeEnv",
    "Symbolic",
    "constant_factor",
    "depends_on_data",
    "divide",
    "exact_quotient",
    "formula_of",
    "greatest_common_divisor",
    "indicator",
    "is_multiple",
    "is_static",
    "mapped_extents",
    "maximum",
    "minimum",
    "new_symbol",
    "rough_size",
    "settled",
    "simplified",
    "surely_at_most",
    "surely_equal",
    "typical",
]
