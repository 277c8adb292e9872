"""Repeatable inputs for a model that was given none."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clarinet.errors import InputError
from clarinet.frontends.model import TensorInfo
from clarinet.ir import limits
from clarinet.ir.types import FLOAT32, Shape

# For an axis that may vary, other than the batch.
_IMAGE_EXTENT, _SEQUENCE_EXTENT = 224, 128

# A file says what an input is for by its name alone.
_CACHE = re.compile(r"past|cache|(^|_)kv", re.IGNORECASE)
_STATE = re.compile(r"^(state|[hc]_?[0n]?)$", re.IGNORECASE)
_TOKENS = re.compile(r"ids$|tokens$|embeds$", re.IGNORECASE)
_MASK = re.compile(r"^(decoder_)?attention_mask$", re.IGNORECASE)


def seeded_inputs(
    declared: Sequence[TensorInfo],
    given: Mapping[str, Any] | None,
    shapes: Mapping[str, Shape] = {},
) -> dict[str, Any]:
    """`given`, and random values for the inputs that it lacks."""
    if not isinstance(given, Mapping | None):
        raise InputError("pass the inputs as a dict from their names to arrays")
    random, feed = np.random.default_rng(0), dict(given or {})
    shapes = usual_shapes(declared, {**shapes, **{k: _shape_of(x) for k, x in feed.items()}})
    for info in [info for info in declared if info.name not in feed]:
        limits.check_shape(shape := shapes[info.name])
        dtype = info.dtype or FLOAT32
        # Wide integers are mostly indices or masks, for which 0 and 1 are always valid.
        end = 128 if dtype.kind in "iu" and dtype.itemsize == 1 else 2
        try:
            values = random.random(shape) if dtype.kind == "f" else random.integers(0, end, shape)
        except (MemoryError, ValueError):
            raise InputError(f"an input of shape {list(shape)} does not fit in memory") from None
        feed[info.name] = np.asarray(np.ones(shape) if _MASK.match(info.name) else values, dtype)
    return feed


def usual_shapes(declared: Sequence[TensorInfo], known: Mapping[str, Shape]) -> dict[str, Shape]:
    """`known`, and shapes for the other inputs, in which axes of one name have one size.

    A decoder with a cache gets one step: a new token, after 127 earlier ones.
    """
    shapes, sizes = dict(known), _Sizes()
    for info in declared:
        if info.name in known:
            sizes.note(info, known[info.name])
        elif info.shape is None:
            raise InputError(
                f"the model gives no shape for {info.name!r}; pass a value for it, or --shape"
            )
    lacking = [info for info in declared if info.name not in known]
    caches = [x for x in declared if _is_cache(x)]
    for info in lacking:  # What is a batch anywhere is one everywhere.
        sizes.note(info, [1], are_all=False)

    def free_extent(info: TensorInfo) -> int:
        if _STATE.match(info.name) or (caches and _TOKENS.search(info.name)):
            return 1
        if info in caches:
            return _SEQUENCE_EXTENT - 1
        if caches and _MASK.match(info.name):
            tokens = next((x for name, x in shapes.items() if _TOKENS.search(name)), ())
            free = zip(caches[0].shape or [], shapes[caches[0].name], strict=False)
            past = [n for axis, n in free if not isinstance(axis, int)]
            return sum(past[-1:]) + sum(tokens[1:2] or [1])
        return _IMAGE_EXTENT if len(info.shape or []) >= 4 else _SEQUENCE_EXTENT

    # A mask, and an axis whose name is a sum, follow from the others.
    for info in sorted(lacking, key=lambda x: bool(_MASK.match(x.name)) or "+" in str(x.shape)):
        free, is_total = free_extent(info), bool(caches and _MASK.match(info.name))
        shapes[info.name] = tuple(
            free if is_total and axis and "+" in str(n) else sizes.of(n, free if axis else 1)
            for axis, n in enumerate(info.shape or [])
        )
        sizes.note(info, shapes[info.name])
    return shapes


class _Sizes:
    """The size of each named axis, which the first that has the name decides."""

    def __init__(self) -> None:
        self._by_name: dict[str, int] = {}

    def note(self, info: TensorInfo, shape: Sequence[int], *, are_all: bool = True) -> None:
        if not are_all or len(shape) == len(info.shape or []):
            for name, n in zip(info.shape or [], shape, strict=False):
                if isinstance(name, str) and name[:1].isalpha():  # Some exporters write "?".
                    self._by_name.setdefault(name, n)

    def of(self, axis: int | str | None, usual: int) -> int:
        if not isinstance(axis, str):
            return usual if axis is None else axis
        if axis in self._by_name:
            return self._by_name[axis]
        terms = [x.strip() for x in axis.split("+")]
        if len(terms) > 1 and all(x.isdecimal() or x in self._by_name for x in terms):
            return sum(int(x) if x.isdecimal() else self._by_name[x] for x in terms)
        return 1 if "batch" in axis.lower() else usual


def _is_cache(info: TensorInfo) -> bool:
    """Of attention's keys or values. Without such a name, it has heads where colours would be."""
    match info.shape:
        case [_, int(heads), str() | None, int(width)] if heads not in (1, 3) and width > 4:
            return True
        case [_, *axes] if len(axes) > 1 and not all(isinstance(n, int) for n in axes):
            return bool(_CACHE.search(f"{info.name} {axes}"))
    return False


def _shape_of(value: Any) -> Shape:
    try:
        return tuple(value.shape if hasattr(value, "shape") else np.shape(value))
    except ValueError:  # A ragged list, which the session then names.
        return ()
