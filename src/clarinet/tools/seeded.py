"""Repeatable inputs for a model that was given none."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clarinet.errors import InputError
from clarinet.frontends.model import TensorInfo
from clarinet.ir import limits
from clarinet.ir.types import FLOAT32, Shape

# For an axis that may vary, other than the batch.
_IMAGE_EXTENT, _SEQUENCE_EXTENT = 224, 128


def seeded_inputs(
    declared: Sequence[TensorInfo],
    given: Mapping[str, Any] | None,
    shapes: Mapping[str, Shape] = {},
) -> dict[str, Any]:
    """`given`, and random values for the inputs that it lacks."""
    if not isinstance(given, Mapping | None):
        raise InputError("pass the inputs as a dict from their names to arrays")
    random, feed = np.random.default_rng(0), dict(given or {})
    for info in [info for info in declared if info.name not in feed]:
        shape = shapes[info.name] if info.name in shapes else _usual_shape(info)
        limits.check_shape(shape)
        dtype = info.dtype or FLOAT32
        # Wide integers are mostly indices or masks, for which 0 and 1 are always valid.
        end = 128 if dtype.kind in "iu" and dtype.itemsize == 1 else 2
        try:
            values = random.random(shape) if dtype.kind == "f" else random.integers(0, end, shape)
        except (MemoryError, ValueError):
            raise InputError(f"an input of shape {list(shape)} does not fit in memory") from None
        feed[info.name] = np.asarray(values, dtype)
    return feed


def _usual_shape(info: TensorInfo) -> Shape:
    if info.shape is None:
        raise InputError(
            f"the model gives no shape for {info.name!r}; pass a value for it, or --shape"
        )
    usual = _IMAGE_EXTENT if len(info.shape) >= 4 else _SEQUENCE_EXTENT
    return tuple(
        n if isinstance(n, int) else usual if axis else 1 for axis, n in enumerate(info.shape)
    )
