"""Cases for the recurrent rows. The integer cells have LiteRT's reference kernels as oracle."""

from dataclasses import replace

import numpy as np

from clarinet import Quantization, nn
from support import tflite_models, tflite_recurrent_cases
from support.layer_cases import oracles
from support.layer_cases.table import BOTH, Data, F, case

BATCH, STEPS, FEATURES, UNITS = 2, 3, 5, 6
ACTIVATIONS = {
    None: lambda x: x,
    nn.relu: lambda x: np.maximum(x, 0),
    nn.relu6: lambda x: x.clip(0, 6),
    nn.tanh: np.tanh,
    nn.sigmoid: oracles.sigmoid,
}
EVERYTHING = "cifg peephole projection projection_bias norm"
WITHOUT_NORM = [
    {"features": "", "activation": nn.tanh},
    {"features": "cifg", "activation": nn.relu, "run_time": True},
    {"features": "peephole", "activation": nn.relu6, "clips": (0.4, 0)},
    {"features": "projection", "activation": nn.sigmoid},
    {"features": "cifg peephole projection projection_bias", "activation": None, "clips": (0, 0.3)},
]
WITH_NORM = [
    {"features": "norm", "activation": nn.tanh},
    {"features": EVERYTHING, "activation": nn.tanh, "clips": (0.7, 0.5), "run_time": True},
]


def small(x):
    """Keeps the gates out of saturation, where a wrong sum would not show."""
    if x.quantization:
        return replace(x, quantization=Quantization(0.004, x.quantization.zero_point))
    return replace(x, stored=x.stored / 8)


def real(x):
    return [item.real for item in x] if isinstance(x, list) else x and x.real


def float_lstm(make, steps, features, activation, clips=(0, 0)):
    """The arguments with `x` as (time, batch, features), the outputs and the last state."""
    has = features.split()
    gates, width = 4 - ("cifg" in has), 4 if "projection" in has else UNITS

    def weights(*shape):
        return small(make.weights(*shape))

    layer = {
        "w": [weights(UNITS, FEATURES) for _ in range(gates)],
        "r": [weights(UNITS, width) for _ in range(gates)],
        "bias": [weights(UNITS) for _ in range(gates)],
        "peephole": [weights(UNITS) for _ in range(gates - 1)] if "peephole" in has else None,
        "norm": [weights(UNITS) for _ in range(gates)] if "norm" in has else None,
        "projection": weights(width, UNITS) if "projection" in has else None,
        "projection_bias": weights(width) if "projection_bias" in has else None,
    }
    kind = "float32" if make.is_quantized else None
    x = make(steps, BATCH, FEATURES, kind=kind)
    state = [small(make(BATCH, n, kind=kind)) for n in (width, UNITS)]
    (hidden, cell), outputs = real(state), []
    values = {name: real(value) for name, value in layer.items()}
    for step in x.real:
        hidden, cell = oracles.lstm_step(
            step, hidden, cell, values, ACTIVATIONS[activation], *clips
        )
        outputs.append(hidden)
    layer |= {"x": x, "hidden": state[0], "cell": state[1]}
    layer |= {"cell_clip": clips[0], "projection_clip": clips[1]}
    return layer, [np.array(outputs), hidden, cell]


@case("LstmFloat", types=F, settings=WITHOUT_NORM + WITH_NORM)
@case("CLLSTMLayer", types=F, settings=WITHOUT_NORM)
def lstm_step(make, **variant):
    arguments, (outputs, *state) = float_lstm(make, 1, **variant)
    return arguments | {"x": Data(arguments["x"].stored[0])}, [outputs[0], *state]


@case(
    "UnidirectionalSequenceLstmFloat",
    types=("float32", "qint8"),
    settings=[WITHOUT_NORM[0], WITH_NORM[1]],
    time_major=BOTH,
)
def lstm_sequence(make, time_major, **variant):
    arguments, (outputs, *state) = float_lstm(make, STEPS, **variant)
    order = (0, 1, 2) if time_major else (1, 0, 2)
    positional = {name: arguments.pop(name) for name in ("x", "hidden", "cell", "w", "r", "bias")}
    positional["x"] = positional["x"].transpose(*order)
    options = arguments | {"activation": variant["activation"]}
    return positional | {"options": options}, [outputs.transpose(order), *state]


@case("CLRNNLayer", types=F, activation=(nn.tanh, nn.relu), steps=(0, STEPS), run_time=BOTH)
def rnn(make, activation, steps):
    x, start = make(max(steps, 1), BATCH, FEATURES), small(make(BATCH, UNITS))
    w, r, bias = (small(make.weights(UNITS, *rest)) for rest in ([FEATURES], [UNITS], []))
    states = [start.real]
    for step in x.real:
        states.append(ACTIVATIONS[activation](step @ w.real.T + bias.real + states[-1] @ r.real.T))
    arguments = {"x": x if steps else Data(x.stored[0]), "hidden": start, "w": w, "r": r}
    return arguments | {"bias": bias}, [np.array(states[1:]) if steps else states[1], states[-1]]


def second_run(operator, state_positions):
    """LiteRT's state before and after a second run, the first having stirred it, and the output."""
    model, feed = tflite_models.make_model([operator])
    interpreter = tflite_models.litert(tflite_models.serialize(model))
    indices = [model.subgraphs[0].operators[0].inputs[i] for i in state_positions]
    states = []
    for _ in range(2):
        outputs = tflite_models.run_litert(interpreter, feed)
        states.append([interpreter.get_tensor(index) for index in indices])
    return *states, outputs[0]


def as_data(tensor, value=None, is_constant=False):
    quantization = tensor.dtype != "int32" and Quantization(tensor.scale, tensor.zero_point)
    return Data(tensor.value if value is None else value, quantization or None, is_constant)


@case(
    "QLstm",
    types=["qint8"],
    settings=[
        {"sequence": False, "cifg": True, "peephole": True, "projection": True, "norm": True},
        {"sequence": False, "run_time": True},
        {"sequence": False, "cifg": True},
        {"sequence": False, "peephole": True, "clips": (0.7, 0)},
        {"sequence": False, "projection": True, "clips": (0, 0.3)},
        {"sequence": False, "norm": True, "run_time": True},
        {"sequence": True, "time_major": True},
    ],
)
def int8_lstm(make, clips=(0, 0), **variant):
    source = tflite_models.Maker("int8", str(variant))
    operator = tflite_recurrent_cases.lstm(source, clips=clips, **variant)
    tensors, (*sums, inner) = operator.inputs, operator.intermediates
    before, after, output = second_run(operator, (18, 19))

    def weights(start, stop):
        present = [x for x in tensors[start:stop] if x is not None]
        return [as_data(x, is_constant=make.constant_weights) for x in present] or None

    projection, projection_bias = weights(16, 18) or (None, None)
    arguments = {
        "x": as_data(tensors[0]),
        "hidden": as_data(tensors[18], before[0]),
        "cell": as_data(tensors[19], before[1]),
        "w": weights(1, 5),
        "r": weights(5, 9),
        "peephole": weights(9, 12),
        "bias": weights(12, 16),
        "norm": weights(20, 24),
        "gate_scales": [float(np.float32(x.scale)) for x in sums[variant.get("cifg", 0) :]],
        "projection": projection,
        "projection_bias": projection_bias,
        # LiteRT reads this zero point with the opposite sign.
        "projection_input": projection and Quantization(inner.scale, -inner.zero_point),
        "cell_clip": clips[0],
        "projection_clip": clips[1],
    }
    results = zip((18, 18, 19), (output, *after), strict=True)
    return arguments, [as_data(tensors[i], value) for i, value in results]


@case("QuantizedLstm", types=["quint8"], run_time=BOTH)
def uint8_lstm(make):
    operator = tflite_recurrent_cases.basic_lstm(tflite_models.Maker("uint8", 0))
    x, hidden, matrix, bias, cell = operator.inputs
    before, after, output = second_run(operator, (1, 4))

    def by_gate(tensor, value):
        admit, news, keep, show = np.split(value, 4)
        return [as_data(tensor, part, make.constant_weights) for part in (admit, keep, news, show)]

    w, r = (by_gate(matrix, part) for part in np.split(matrix.value, x.value.shape[1:], 1))
    arguments = {"x": as_data(x), "w": w, "r": r, "bias": by_gate(bias, bias.value)}
    arguments |= {"hidden": as_data(hidden, before[0]), "cell": as_data(cell, before[1])}
    return arguments, [as_data(hidden, output), as_data(hidden, after[0]), as_data(cell, after[1])]
