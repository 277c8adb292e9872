"""Compiling ahead of time, for every shape within some ranges."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from clarinet.errors import InputError, ModelError
from clarinet.frontends.model import Model
from clarinet.runtime.arrays import Value
from clarinet.session.dispatch import Dispatcher
from clarinet.session.interface import NeedsValuesError
from clarinet.session.signatures import Shapes, Signature, ones, signature_of
from clarinet.symbolic import Formulas, ShapeEnv

_MOST_SHAPES = 1 << 24
_MOST_REFUSALS = 64


def prepare(dispatcher: Dispatcher, inputs: Mapping[str, Shapes], *, past_conditions: bool) -> None:
    """Each trace's guards tell which of the shapes it serves, until none is left.

    Shapes that the model refuses are passed over, unless it refuses them all.
    """
    signature, (ranges, axis_of) = signature_of(inputs), _free_axes(dispatcher.model, inputs)
    extents = [n for x in inputs.values() for n in x.shape]
    grids = np.ix_(*(np.array(x, np.int64) for x in ranges))
    everywhere = [
        n if axis is None else grids[axis] for n, axis in zip(extents, axis_of, strict=True)
    ]
    is_left = np.ones([len(x) for x in ranges], bool)
    refusals, has_any = [], False
    while is_left.any():
        # The largest first, so that the memory for it serves the others.
        last = is_left.size - 1 - int(np.argmax(is_left.ravel()[::-1]))
        point = np.unravel_index(last, is_left.shape)
        sizes = [
            n if i is None else ranges[i][point[i]] for n, i in zip(extents, axis_of, strict=True)
        ]
        guards, refusal = _prepare_one(dispatcher, signature, inputs, sizes, past_conditions)
        refusals += [refusal] if refusal else []
        has_any |= refusal is None
        if len(refusals) > _MOST_REFUSALS:
            raise InputError(f"the model refuses many of the shapes within these ranges: {refusal}")
        is_left &= ~guards.hold(everywhere)
        is_left[point] = False
    if not has_any:
        raise refusals[0]


def _prepare_one(
    dispatcher: Dispatcher,
    signature: Signature,
    inputs: Mapping[str, Shapes],
    sizes: list[int],
    past_conditions: bool,
) -> tuple[Formulas, Exception | None]:
    """The guards of the shapes that fare as this one does, and why it is refused, if it is."""
    env = dispatcher.new_environment()
    values = _examples(inputs, sizes) if past_conditions else None
    try:
        compiled = dispatcher.prepare(signature, sizes, values, env)
    except NeedsValuesError:
        return _guards_so_far(env), None
    except ModelError as refusal:
        # After a read, the fault may be that of the made-up values.
        if not env.stage or all(x.example is not None for x in inputs.values()):
            return _guards_so_far(env), refusal
        if 0 in (read := env.sizes[len(sizes) :]):  # As where a model takes its best detection.
            more = [n or 1 for n in read]
            return _prepare_one(dispatcher, signature, inputs, sizes + more, past_conditions)
        return _guards_so_far(env), None
    compiled.is_prepared |= any(isinstance(n, range) for x in inputs.values() for n in x.shape)
    return compiled.runnable.stages[0].formulas, None


def _guards_so_far(env: ShapeEnv) -> Formulas:
    guards = [x for x in env.formulas(0).guards if x not in env.shown]
    return env.formulas_for(guards, ())


def _examples(inputs: Mapping[str, Shapes], sizes: Sequence[int]) -> list[Value]:
    remaining, values = iter(sizes), []
    for x in inputs.values():
        shape = tuple(itertools.islice(remaining, len(x.shape)))
        values.append(ones(shape, x.dtype) if x.example is None else x.example)
    return values


def _free_axes(model: Model, inputs: Mapping[str, Shapes]) -> tuple[list[range], list[int | None]]:
    """The ranges that vary by themselves, and the one that each of the inputs' extents follows.

    Inputs' axes that have the same name and range vary together. If there would be too many shapes
    otherwise, so do those without a name that have the same position and range.
    """
    declared = {x.name: x.shape for x in (*model.inputs, *model.optional_inputs)}
    for ties_by_position in (False, True):
        axes: dict[Hashable, int] = {}
        ranges: list[range] = []
        axis_of = []
        for name, x in inputs.items():
            repeats: Counter[Hashable] = Counter()
            for axis, n in enumerate(x.shape):
                label = shape[axis] if (shape := declared[name]) else None
                key = label or (axis if ties_by_position else (name, axis)), n
                repeats[key] += 1
                if isinstance(n, range) and (key, repeats[key]) not in axes:
                    axes[key, repeats[key]] = len(ranges)
                    ranges.append(n if n.step > 0 else n[::-1])
                axis_of.append(axes.get((key, repeats[key])))
        if (count := math.prod(map(len, ranges))) <= _MOST_SHAPES:
            return ranges, axis_of
    raise InputError(
        f"these ranges make {count:,} shapes, and the limit is {_MOST_SHAPES:,}; give them steps, "
        "as in range(32, 4097, 32)"
    )
