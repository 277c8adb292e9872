"""Recipes for TFLite's recurrent operators, whose state lasts from run to run."""

from dataclasses import replace
from functools import partial

import numpy as np

from support.tflite_cases import RELU, TANH, Recipe
from support.tflite_models import Op, T, const

BATCH, STEPS, FEATURES, UNITS = 2, 3, 5, 8


def variable(x, *shape):
    return replace(x, value=np.zeros(shape), role="variable")


def lstm_tensors(m, *, cifg=False, peephole=False, projection=False, norm=False, hybrid=False):
    """The weights, the state, the layer norm's weights and the intermediates."""
    # With peepholes, LiteRT's int8 kernel takes the output's width for the cell's.
    narrows = projection and not (peephole and m.is_quantized)
    width, stored = 6 if narrows else UNITS, "int8" if hybrid else None

    def gates(make, count=4):
        return [None if cifg and i == 0 else make() for i in range(count)]

    def vector():
        return (
            m.weights(UNITS, dtype="int8")
            if hybrid
            else m(UNITS, reach=1, dtype="int16" if m.is_quantized else None).stored()
        )

    def bias(count=UNITS):
        return (
            const(m.generator.integers(-3000, 3000, count))
            if m.is_quantized
            else m(count, reach=1).stored()
        )

    weights = [
        *gates(lambda: m.weights(UNITS, FEATURES, dtype=stored)),
        *gates(lambda: m.weights(UNITS, width, dtype=stored)),
        *(gates(vector, 3) if peephole else [None] * 3),
        *gates(bias),
        *([m.weights(width, UNITS, dtype=stored), bias(width)] if projection else [None] * 2),
    ]
    hidden = m.out(1)
    cell = T("int16", scale=2**-11) if m.is_quantized else m.out()
    state = [variable(hidden, BATCH, width), variable(cell, BATCH, UNITS)]
    sums = [T("int16", scale=m.generator.uniform(1, 2) * 2**-12, role="inner") for _ in range(4)]
    inner = replace(m.out(1) if projection else hidden, role="inner")
    return weights, state, gates(vector) if norm else [None] * 4, [*sums, inner] * m.is_quantized


def lstm(m, *, sequence=True, clips=(0, 0), time_major=False, **variant):
    x = m(*((STEPS, BATCH) if time_major else (BATCH, STEPS)) if sequence else (BATCH,), FEATURES)
    weights, state, norms, intermediates = lstm_tensors(m, **variant)
    options = {"fusedActivationFunction": TANH, "cellClip": clips[0], "projClip": clips[1]}
    name, table = (
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM")
        if sequence
        else ("LSTM", "LSTM")
    )
    options |= {"timeMajor": time_major} if sequence else {}
    return Op(name, [x, *weights, *state, *norms], [state[0].like()], table, options, intermediates)


def bidirectional_lstm(m, merge):
    x = m(STEPS, BATCH, FEATURES)
    forward, backward = (lstm_tensors(m, peephole=True, projection=merge) for _ in range(2))
    inputs = [x, *forward[0], *backward[0], *forward[1], *backward[1], *[None] * 9]
    options = {"fusedActivationFunction": TANH, "mergeOutputs": merge, "timeMajor": True}
    outputs = [m.out() for _ in range(2 - merge)]
    return Op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, "BidirectionalSequenceLSTM", options)


def basic_lstm(m):
    x, weights = m(BATCH, FEATURES), m.weights(4 * UNITS, FEATURES + UNITS)
    cell, sums = m.out(), m.out()
    if m.is_quantized:
        x = replace(x, scale=1 / 128, zero_point=128)
        cell, sums = T("int16", scale=2**-11), T("int16", scale=2**-12)
    hidden, cell = variable(x.like(), BATCH, UNITS), variable(cell, BATCH, UNITS)
    inputs = [x, hidden, weights, m.bias(4 * UNITS, x, weights), cell]
    options = {"fusedActivationFunction": TANH, "kernelType": 1}
    return Op("LSTM", inputs, [hidden.like(), cell.like(), x.like(), sums], "LSTM", options)


def rnn(m, name, table, shape, directions=1, stored=None, **options):
    inputs = [m(*shape, FEATURES)]
    for _ in range(directions):
        inputs += [m.weights(UNITS, n, dtype=stored) for n in (FEATURES, UNITS)]
        inputs += [m(UNITS).stored(), variable(m.out(), BATCH, UNITS)]
    inputs += [None] * 3 * (directions - 1)
    outputs = [m.out() for _ in range(directions)]
    return Op(name, inputs, outputs, table, {"fusedActivationFunction": RELU, **options})


def svdf(m):
    x, wide = m(BATCH, FEATURES), "int16" if m.is_quantized else None
    time_weights, state = (
        m.weights(UNITS, 4, dtype=wide),
        variable(m.out(60, wide), BATCH, UNITS * 4),
    )
    inputs = [x, m.weights(UNITS, FEATURES), time_weights, m(UNITS // 2).stored(), state]
    if m.is_quantized:
        inputs[3] = const(m.generator.integers(-(10**7), 10**7, UNITS // 2))
    return Op("SVDF", inputs, [m.out()], "SVDF", {"rank": 2, "fusedActivationFunction": RELU})


VARIANTS = {
    "plain": {},
    "cifg": {"cifg": True, "time_major": True},
    "peephole": {"peephole": True, "clips": (0.7, 0)},
    "projection": {"projection": True, "clips": (0, 0.3)},
    "layer norm": {"norm": True},
    "one step with all": {
        "sequence": False,
        "cifg": True,
        "peephole": True,
        "projection": True,
        "norm": True,
    },
}
RECIPES = [
    *(
        Recipe(f"LSTM {label}", dtype, partial(lstm, **variant))
        for label, variant in VARIANTS.items()
        for dtype in ("float32", "int8")
    ),
    Recipe("LSTM hybrid", "float32", partial(lstm, hybrid=True, peephole=True, projection=True)),
    *(Recipe("basic LSTM", dtype, basic_lstm) for dtype in ("float32", "uint8")),
    *(
        Recipe("bidirectional LSTM", "float32", partial(bidirectional_lstm, merge=x))
        for x in (False, True)
    ),
    *(Recipe("SVDF", dtype, svdf) for dtype in ("float32", "int8")),
    Recipe("RNN", "float32", lambda m: rnn(m, "RNN", "RNN", (BATCH,))),
    Recipe("hybrid RNN", "float32", lambda m: rnn(m, "RNN", "RNN", (BATCH,), stored="int8")),
    Recipe(
        "sequence RNN",
        "float32",
        lambda m: rnn(m, "UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNN", (BATCH, STEPS)),
    ),
    Recipe(
        "bidirectional RNN",
        "float32",
        lambda m: rnn(
            m,
            "BIDIRECTIONAL_SEQUENCE_RNN",
            "BidirectionalSequenceRNN",
            (STEPS, BATCH),
            2,
            timeMajor=True,
        ),
    ),
]
