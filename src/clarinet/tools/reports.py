"""What the tools' results have in common."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np


class Report:
    """The base of a dataclass whose public fields are its JSON."""

    def to_json(self) -> str:
        return as_json(self)


def as_json(value: object) -> str:
    return json.dumps(_plain(value), indent=1, allow_nan=False)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return {name: _plain(getattr(value, name)) for name in names if not name.startswith("_")}
    if isinstance(value, Mapping):
        return {key: _plain(x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(x) for x in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None  # JSON has no infinity.
    return value.name if isinstance(value, np.dtype) else value


def printable(name: str) -> str:
    """A model's name for something, without what a terminal or a parser would act on."""
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in name)


def briefly(*names: str) -> str:
    """TFLite's converter joins the names of all that it has merged, of which the first will do."""
    firsts = (first + "…" * bool(rest) for first, _, rest in (x.partition(";") for x in names))
    return printable(", ".join(firsts))
