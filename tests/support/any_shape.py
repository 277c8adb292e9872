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
        if (graph := trace.at(others)) is None:
            continue
        try:
            expected = traced_afresh(function, others)
        except clarinet.Error as error:
            raise AssertionError(f"{label}: no guard refuses {shapes}, but {error}") from error
        for found, wanted in zip(graph.evaluate([*others, *trace.state]), expected, strict=True):
            assert_close(found, wanted, f"{label} at {shapes}")
        served.append(shapes)
    return Served(trace, served)
