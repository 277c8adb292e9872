"""A run's outputs as plain arrays, which can be printed, saved and compared."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from clarinet.errors import UnsupportedError
from clarinet.frontends.model import TensorInfo
from clarinet.ir.types import FLOAT32, Array


def as_arrays(declared: Sequence[TensorInfo], outputs: Sequence[Any]) -> dict[str, Array]:
    """A sequence becomes NAME/0, NAME/1 and so on, and maps become rows, with NAME/keys."""
    arrays: dict[str, Array] = {}
    for output, value in {info.name: x for info, x in zip(declared, outputs, strict=True)}.items():
        for name, array in _parts(output, value):
            if name in arrays:
                raise UnsupportedError(f"{name!r} names both an output and a part of another")
            arrays[name] = array
    return arrays


def _parts(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    match value:
        case None | list([]):
            yield name, np.zeros(0, FLOAT32)
        case list([dict() as first, *_]):
            yield name, np.array([[row[key] for key in first] for row in value], FLOAT32)
            yield f"{name}/keys", np.array(list(first))
        case list():
            for index, item in enumerate(value):
                yield from _parts(f"{name}/{index}", item)
        case _:  # NumPy's files have no bfloat16, and hold Python's strings only as pickles.
            dtype = {"object": np.dtype(str), "bfloat16": FLOAT32}.get(value.dtype.name)
            yield name, np.asarray(value, dtype)
