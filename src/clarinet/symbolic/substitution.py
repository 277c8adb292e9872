"""Changing the symbolic extents within a value, wherever it keeps them."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

from clarinet.symbolic.extents import Extent, Symbolic

T = TypeVar("T")


def mapped_extents(value: T, change: Callable[[Symbolic], Extent]) -> T:
    """It looks into tuples, and into dataclasses that compare by value. The rest stays as it is."""
    found: Any = value
    if isinstance(value, Symbolic):
        found = change(value)
    elif isinstance(value, tuple):
        items = [mapped_extents(x, change) for x in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            found = getattr(value, "_make", tuple)(items)
    elif hasattr(value, "mapped_extents"):
        found = value.mapped_extents(change)
    elif dataclasses.is_dataclass(value) and type(value).__eq__ is not object.__eq__:
        fields = {x.name: getattr(value, x.name) for x in dataclasses.fields(value)}
        new = {name: mapped_extents(x, change) for name, x in fields.items()}
        if any(new[name] is not x for name, x in fields.items()):
            found = dataclasses.replace(found, **new)
    result: T = found
    return result
