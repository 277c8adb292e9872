"""Repeatable inputs for a model that was given none."""

from collections.abc import Mapping, Sequence

import numpy as np

from clarinet.cli.files import assign_to_inputs
from clarinet.errors import InputError
from clarinet.frontends.model import TensorInfo
from clarinet.ir.types import FLOAT32, Array, Shape

# For an axis that may vary, other than the batch.
_IMAGE_EXTENT, _SEQUENCE_EXTENT = 224, 128


def seeded_inputs(
    declared: Sequence[TensorInfo], shapes: Sequence[str], given: Mapping[str, Array]
) -> dict[str, Array]:
    """`given`, and random values for the inputs that it lacks."""
    lacking = [info for info in declared if info.name not in given]
    chosen = {info.name: _parse(text) for info, text in assign_to_inputs(shapes, lacking)}
    random, feed = np.random.default_rng(0), dict(given)
    for info in lacking:
        shape = chosen[info.name] if info.name in chosen else _usual_shape(info)
        dtype = info.dtype or FLOAT32
        # Wide integers are mostly indices or masks, for which 0 and 1 are always valid.
        end = 128 if dtype.kind in "iu" and dtype.itemsize == 1 else 2
        try:
            values = random.random(shape) if dtype.kind == "f" else random.integers(0, end, shape)
        except (MemoryError, ValueError):
            raise InputError(f"an input of shape {list(shape)} does not fit in memory") from None
        feed[info.name] = np.asarray(values, dtype)
    return feed


def _parse(text: str) -> Shape:
    extents = text.replace("x", ",").split(",")
    if not all(extent.strip().isdecimal() for extent in extents):
        raise InputError(f"a shape is written as 1,3,224,224 or NAME=1,3,224,224, not {text!r}")
    return tuple(map(int, extents))


def _usual_shape(info: TensorInfo) -> Shape:
    if info.shape is None:
        raise InputError(f"the model gives no shape for {info.name!r}; pass --shape or --input")
    usual = _IMAGE_EXTENT if len(info.shape) >= 4 else _SEQUENCE_EXTENT
    return tuple(
        n if isinstance(n, int) else usual if axis else 1 for axis, n in enumerate(info.shape)
    )
