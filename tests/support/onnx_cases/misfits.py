"""An operator's case, with one input or attribute at a time changed into what it should not be."""

import contextlib
import warnings
from dataclasses import replace

import numpy as np

import clarinet
from clarinet.frontends.onnx.parameters import SUPPLIED
from clarinet.frontends.onnx.registry import find_operator
from clarinet.ir.expression import cast

_ATTRIBUTES = [0, -1, 5, 0.5, "other", [0], [1, 1, 1, 1, 1], [-1, -1], [0.5], ["other"]]


def other_inputs(x):
    yield from (None, x[None], x[..., None], x.ravel(), np.resize(x, ()), np.zeros_like(x))
    yield from (np.full_like(x, -1 if x.dtype.kind in "if" else 1), np.resize(x, x.size + 1))
    yield from (cast(x, np.dtype(dtype)) for dtype in ("f4", "i8", "?") if dtype != x.dtype)
    for axis in range(x.ndim):
        yield x.take([], axis)
        yield np.repeat(x, 2, axis)


def misfits(case):
    """Pairs of what was changed and the changed case."""
    for i, x in enumerate(case.inputs):
        for other in other_inputs(np.asarray(1.0 if x is None else x)):
            inputs = (*case.inputs[:i], other, *case.inputs[i + 1 :])
            yield f"input {i} is {other!r:.60}", replace(case, inputs=inputs)
        yield f"it has {i} inputs", replace(case, inputs=case.inputs[:i])
    yield "it has one more input", replace(case, inputs=(*case.inputs, np.float32(1)))
    operator = find_operator(case.name, case.opset)
    parameters = list(operator.signature.parameters)[len(case.inputs) :] if operator else []
    for name in sorted({*case.attributes, *parameters} - set(SUPPLIED)):
        others = {key: x for key, x in case.attributes.items() if key != name}
        yield f"{name} is left out", replace(case, attributes=others)
        for value in _ATTRIBUTES:
            yield f"{name} is {value!r}", replace(case, attributes={**others, name: value})


def run_or_refuse(case):
    model, feed = case.model.SerializeToString(), case.feed
    with warnings.catch_warnings(), contextlib.suppress(clarinet.Error):
        warnings.simplefilter("ignore")
        clarinet.Session(model, device="reference", fallback=False).run(None, feed)
