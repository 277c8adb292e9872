"""The check that one symbolic trace gives what a fresh one does, wherever its guards hold."""

import zlib
from typing import NamedTuple

import numpy as np

import clarinet
from support.arrays import assert_close
from support.symbolic import Trace, resized_like, shapes_to_try, traced_afresh


class Served(NamedTuple):
    trace: Trace
    shapes: list
    """The other shapes for which its guards hold."""


def check_other_shapes(
    label, function, arrays, free=lambda input, axis: True, *, most=None, seed=0
):
    """Compares at the shapes of `shapes_to_try`, or at `most` of those that the trace serves."""
    seed += zlib.crc32(label.encode())
    random = np.random.default_rng(seed)
    trace = Trace(function, arrays, free)
    holds = trace.env.formulas(0).compiled()
    candidates = [x for x in shapes_to_try(trace, seed) if holds(sum(x, ())) is not None]
    served = []
    for i in random.permutation(len(candidates))[:most]:
        shapes = candidates[i]
        others = [resized_like(x, shape, random) for x, shape in zip(arrays, shapes, strict=True)]
        if is_served(f"{label} at {shapes}", trace, function, others):
            served.append(shapes)
    return Served(trace, served)


def is_served(label, trace, function, arrays):
    """Whether the guards hold for these inputs. If they do, the results have to be right."""
    try:
        if (graph := trace.at(arrays)) is None:
            return False
        expected = traced_afresh(function, arrays)
    except clarinet.Error as error:
        raise AssertionError(f"{label}: no guard refuses it, but {error}") from error
    for found, wanted in zip(graph.evaluate([*arrays, *trace.state]), expected, strict=True):
        assert_close(found, wanted, label)
    return True
