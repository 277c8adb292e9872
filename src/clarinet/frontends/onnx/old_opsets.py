"""Nodes of opsets below 7, as the inputs and attributes that say the same in opset 7.

`onnx.version_converter` needs static shapes for that, and leaves PRelu as it is. Here the shapes
are known, since this happens while tracing. Exporters wrote some later forms before the opsets had
them, and those pass as they are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from onnx import TensorProto

from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.onnx.graphs import Instruction
from clarinet.frontends.tracing import numbers
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import INT64, normalize_axis

_FIRST_CURRENT = 7
# They were hints on what to store.
_WITHOUT_EFFECT = "consumed_inputs", "output_sequence"


@dataclass
class _Call:
    inputs: list[Any]
    attributes: dict[str, Any]
    outputs: int

    def tensors(self, count: int) -> list[Tensor]:
        if len(self.inputs) != count or not all(isinstance(x, Tensor) for x in self.inputs):
            raise ModelError(f"it takes {count} tensors in this opset")
        return self.inputs

    def take(self, name: str, kind: type, default: Any = None) -> Any:
        """Removes the attribute."""
        if not isinstance(value := self.attributes.pop(name, default), kind):
            raise ModelError(f"its attribute {name!r} is missing, or is no {kind.__name__}")
        return value


def upgraded(
    node: Instruction, inputs: list[Any], attributes: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    if node.domain or node.opset >= _FIRST_CURRENT:
        return inputs, attributes
    kept = {name: x for name, x in attributes.items() if name not in _WITHOUT_EFFECT}
    call = _Call(list(inputs), kept, len(node.outputs))
    until, upgrade = _UPGRADES.get(node.operator, (0, None))
    if upgrade and node.opset < until:
        upgrade(call)
    return call.inputs, call.attributes


def _from_axis(b: Tensor, axis: int, rank: int) -> Tensor:
    if axis + b.ndim > rank:
        raise ModelError(f"the shape {b.extents} does not fit into {rank} axes from axis {axis} on")
    return b.reshape(*b.extents, *[1] * (rank - axis - b.ndim))


def _broadcast(call: _Call) -> None:
    """The second operand lines up with the first from `axis` on, or else at the end."""
    a, b = call.tensors(2)
    is_placed = call.take("broadcast", int, 0) and "axis" in call.attributes
    axis = call.take("axis", int, 0)
    if is_placed and b.numel != 1:
        call.inputs[1] = _from_axis(b, normalize_axis(axis, a.ndim), a.ndim)
    elif b.numel == 1 and b.ndim > a.ndim:
        call.inputs[1] = b.reshape()


def _prelu(call: _Call) -> None:
    """A vector has a slope for each channel."""
    x, slope = call.tensors(2)
    if slope.numel == 1:
        call.inputs[1] = slope.reshape()
    elif slope.extents == x.extents[1:2]:
        call.inputs[1] = _from_axis(slope, 1, x.ndim)


def _gemm(call: _Call) -> None:
    call.take("broadcast", int, 0)


def _batch_normalization(call: _Call) -> None:
    """One output means test mode, unless the node says otherwise."""
    x, scale, *_ = call.tensors(5)
    if not call.take("is_test", int, int(call.outputs == 1)):
        call.attributes["training_mode"] = 1
    elif scale.extents == x.extents[1:2]:
        call.take("spatial", int, 1)


def _dropout(call: _Call) -> None:
    if not call.take("is_test", int, 1) and call.attributes.get("ratio") != 0:
        raise UnsupportedError("dropout in training mode is not supported")


def _cast(call: _Call) -> None:
    if isinstance(call.attributes.get("to"), int):
        return
    if (name := call.take("to", str).upper()) not in dict(TensorProto.DataType.items()):
        raise ModelError(f"there is no type {name!r}")
    call.attributes["to"] = TensorProto.DataType.Value(name)


def _concat(call: _Call) -> None:
    call.attributes.setdefault("axis", 1)


def _lp_pool(call: _Call) -> None:
    if isinstance(p := call.attributes.get("p"), float):
        if not p.is_integer():
            raise UnsupportedError(f"a norm with p = {p} is not supported")
        call.attributes["p"] = int(p)


def _pad(call: _Call) -> None:
    if "paddings" in call.attributes:
        call.attributes["pads"] = call.take("paddings", list)


def _reshape(call: _Call) -> None:
    if len(call.inputs) > 1:
        return
    shape = call.take("shape", list, [])
    if not all(isinstance(n, int) for n in shape):
        raise ModelError("its attribute 'shape' must have integers")
    call.inputs.append(as_tensor(shape, INT64))


def _selu(call: _Call) -> None:
    call.attributes = {"alpha": 1.6732, "gamma": 1.0507} | call.attributes


def _split(call: _Call) -> None:
    """The sizes have the type of the data."""
    if len(call.inputs) > 1:
        call.inputs[1] = call.tensors(2)[1].astype(INT64)


def _tile(call: _Call) -> None:
    if len(call.inputs) < 3:
        return
    x, count, axis = call.tensors(3)
    if count.numel != 1 or axis.numel != 1:
        raise ModelError("it takes one count and one axis in this opset")
    repeats = [1] * x.ndim
    (repeats[normalize_axis(numbers(axis.astype(INT64))[0], x.ndim)],) = numbers(
        count.astype(INT64)
    )
    call.inputs = [x, as_tensor(repeats, INT64)]


def _upsample(call: _Call) -> None:
    if "scales" not in call.attributes:
        height, width = call.take("height_scale", float), call.take("width_scale", float)
        call.attributes["scales"] = [1.0, 1.0, height, width]
    if call.attributes.get("mode") == "bilinear":
        call.attributes["mode"] = "linear"


_BINARY = "Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"
# Each with the first opset that needs it no more.
_UPGRADES: dict[str, tuple[int, Callable[[_Call], None]]] = {
    **dict.fromkeys(_BINARY, (7, _broadcast)),
    "BatchNormalization": (7, _batch_normalization),
    "Cast": (6, _cast),
    "Concat": (4, _concat),
    "Dropout": (7, _dropout),
    "Gemm": (7, _gemm),
    "GlobalLpPool": (2, _lp_pool),
    "LpPool": (2, _lp_pool),
    "PRelu": (7, _prelu),
    "Pad": (2, _pad),
    "Reshape": (5, _reshape),
    "Selu": (6, _selu),
    "Split": (2, _split),
    "Tile": (6, _tile),
    "Upsample": (7, _upsample),
}
