"""Arm NN's four LSTMs."""

import math
from typing import Any

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.armnn.registry import Named, operator
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import Quantization
from clarinet.nn.recurrent import GATES

_ACTIVATIONS = {0: None, 1: nn.relu, 3: nn.relu6, 4: nn.tanh, 6: nn.sigmoid}


def _gates(options: Named) -> tuple[str, ...]:
    return GATES[1:] if options.get("cifg_enabled") else GATES


def _weights(options: Named, tensors: Named) -> dict[str, Any]:
    """The keywords of `nn.lstm` for the tensors that the options turn on."""
    gates = _gates(options)
    found = {
        "weight": [tensors[f"input_to_{x}_weights"] for x in gates],
        "recurrent": [tensors[f"recurrent_to_{x}_weights"] for x in gates],
        "bias": [tensors["cell_bias" if x == "cell" else f"{x}_gate_bias"] for x in gates],
    }
    if options.get("peephole_enabled"):
        found["peephole"] = [tensors[f"cell_to_{x}_weights"] for x in gates if x != "cell"]
    if options.get("layer_norm_enabled"):
        found["norm"] = [tensors[f"{x}_layer_norm_weights"] for x in gates]
    if not options.get("projection_enabled"):
        return found
    matrix, bias = tensors["projection_weights"], tensors.get("projection_bias")
    return {**found, "projection": matrix, "projection_bias": bias}


def _in_floats(
    x: Tensor, hidden: Tensor, cell: Tensor, options: Named, tensors: Named
) -> tuple[Tensor, Tensor, Tensor]:
    if (code := options["activation_func"]) not in _ACTIVATIONS:
        raise ModelError(f"its activation has to be one of {list(_ACTIVATIONS)}, not {code}")
    return nn.lstm(
        x,
        hidden,
        cell,
        **_weights(options, tensors),
        activation=_ACTIVATIONS[code],
        cell_clip=options["clipping_thres_cell"],
        projection_clip=options["clipping_thres_proj"],
        batch_first=not options.get("time_major"),
    )


@operator("Lstm", rank=2)
def lstm(
    x: Tensor, hidden: Tensor, cell: Tensor, *, options: Named, tensors: Named
) -> list[Tensor]:
    """The first output is Arm NN's scratch memory, in which nothing is left here."""
    output, hidden, cell = _in_floats(x, hidden, cell, options, tensors)
    batch, units = cell.extents
    scratch = nn.broadcast_to(as_tensor(0, cell.dtype), (batch, len(_gates(options)) * units))
    return [scratch, hidden, cell, output]


@operator("UnidirectionalSequenceLstm", rank=3)
def sequence_lstm(
    x: Tensor, hidden: Tensor, cell: Tensor, *, options: Named, tensors: Named, slots: int
) -> list[Tensor]:
    """Before 22.05 it did not give its state."""
    output, hidden, cell = _in_floats(x, hidden, cell, options, tensors)
    return [output] if slots == 1 else [hidden, cell, output]


@operator("QLstm", rank=2)
def int8_lstm(
    x: Tensor, hidden: Tensor, cell: Tensor, *, options: Named, tensors: Named
) -> list[Tensor]:
    inner = Quantization(options["hidden_state_scale"], options["hidden_state_zero_point"])
    scales = [options[f"{gate}_intermediate_scale"] for gate in _gates(options)]
    clips = options["cell_clip"], options["projection_clip"]
    needed = [*inner.scale] * options["projection_enabled"] + scales * options["layer_norm_enabled"]
    if not all(0 < n < math.inf for n in needed) or not all(0 <= n < math.inf for n in clips):
        raise ModelError("its scales have to be positive and its clips at least 0, and all finite")
    output, hidden, cell = nn.quantized_lstm(
        x,
        hidden,
        cell,
        **_weights(options, tensors),
        gate_scales=scales,
        projection_input=inner if options["projection_enabled"] else None,
        cell_clip=clips[0],
        projection_clip=clips[1],
    )
    return [hidden, cell, output]


@operator("QuantizedLstm", rank=2)
def uint8_lstm(x: Tensor, cell: Tensor, hidden: Tensor, *, tensors: Named) -> list[Tensor]:
    output, _, cell = nn.quantized_lstm(x, hidden, cell, **_weights(Named(), tensors))
    return [cell, output]
