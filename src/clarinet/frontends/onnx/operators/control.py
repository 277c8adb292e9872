"""Branches and loops."""

from collections.abc import Sequence
from typing import Annotated, Any

from onnx import onnx_ml_pb2 as messages

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends import control
from clarinet.frontends.onnx.parameters import Integers, NonScalar, Positive, rank
from clarinet.frontends.onnx.registry import Subgraph, operator
from clarinet.frontends.onnx.tensors import describe
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import FLOAT32, INT64


@operator("If")
def if_(condition: Tensor, *, then_branch: Subgraph, else_branch: Subgraph) -> Sequence[Any]:
    return control.branch(condition, then_branch.trace, else_branch.trace)


@operator("Loop")
def loop(
    most: Tensor | None = None, starts: Tensor | None = None, *state: Any, body: Subgraph
) -> list[Any]:
    _check_body(body, 2 + len(state), 1 + len(state))
    # Some exporters declare the round's number and the condition as vectors of one element.
    number_shape, flag_shape = ([1] * len(describe(x).shape or ()) for x in body.inputs[:2])
    flag = as_tensor(True).reshape(flag_shape)

    def round_(number: Tensor, current: Sequence[Any]) -> control.Round:
        goes_on, *results = body.trace(number.reshape(number_shape), flag, *current)
        return control.Round(goes_on, results[: len(state)], results[len(state) :])

    last, stacks = control.loop(round_, state, most, starts)
    return [*last, *(stacks or map(_no_rows, body.outputs[1 + len(state) :]))]


@operator("Scan", since=9)
def scan(
    *inputs: Tensor,
    body: Subgraph,
    num_scan_inputs: Positive,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> list[Tensor]:
    state, scanned = _state_and_scanned(inputs, num_scan_inputs)
    _check_body(body, len(inputs), len(state))
    sequences = [
        _directed(nn.moveaxis(x, _option(scan_input_axes, i), 0), _option(scan_input_directions, i))
        for i, x in enumerate(scanned)
    ]
    lengths = [x.extents[0] for x in sequences]
    if any(n != lengths[0] for n in lengths):
        raise ModelError(f"its sequences have different lengths: {sorted(set(lengths))}")

    def round_(_: Tensor, current: Sequence[Any]) -> control.Round:
        results = body.trace(*current)
        if not all(isinstance(x, Tensor) for x in results):
            raise ModelError("its body must give nothing but tensors")
        return control.Round(as_tensor(True), results[: len(state)], results[len(state) :])

    last, stacks = control.loop(round_, state, as_tensor(lengths[0], INT64), sequences=sequences)
    return [*last] + [
        nn.moveaxis(
            _directed(x, _option(scan_output_directions, i)), 0, _option(scan_output_axes, i)
        )
        for i, x in enumerate(stacks or map(_no_rows, body.outputs[len(state) :]))
    ]


@operator("Scan", since=8)
def scan_each_item(
    lengths: Annotated[Integers, rank(1)] | None = None,
    *inputs: NonScalar,
    body: Subgraph,
    num_scan_inputs: Positive,
    directions: Sequence[int] = (),
) -> list[Tensor]:
    """This version has a batch axis, and pads each item's outputs to the longest possible."""
    state, scanned = _state_and_scanned(inputs, num_scan_inputs)
    count, longest = len(state), len(nn.moveaxis(scanned[-1], 1, 0))
    if not len(inputs[0]):
        raise UnsupportedError("an empty batch is not supported")
    items = []
    for i in limits.unrolled(len(inputs[0]), "items in a batch"):
        length = longest if lengths is None else int(lengths[i].fold())
        given = [x[i] for x in inputs[:count]] + [x[i, :length] for x in inputs[count:]]
        results = scan(
            *given, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions
        )
        padded = [nn.pad(x, [(0, longest - length), *[0] * (x.ndim - 1)]) for x in results[count:]]
        items.append(results[:count] + padded)
    return [nn.stack(parts) for parts in zip(*items, strict=True)]


def _state_and_scanned(
    inputs: Sequence[Tensor], count: int
) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    if count > len(inputs):
        raise ModelError(f"it cannot scan {count} of its {len(inputs)} inputs")
    return inputs[:-count], inputs[-count:]


def _check_body(body: Subgraph, inputs: int, outputs: int) -> None:
    if len(body.inputs) < inputs or len(body.outputs) < outputs:
        raise ModelError(
            f"its body needs {inputs} inputs and at least {outputs} outputs, "
            f"but has {len(body.inputs)} and {len(body.outputs)}"
        )


def _option(values: Sequence[int], position: int) -> int:
    if 0 < len(values) <= position:
        raise ModelError(f"{list(values)} are too few axes or directions for its sequences")
    return values[position] if values else 0


def _directed(x: Tensor, is_backward: int) -> Tensor:
    return x[::-1] if is_backward else x


def _no_rows(declared: messages.ValueInfoProto) -> Tensor:
    row = describe(declared)
    extents = [n if isinstance(n, int) else 0 for n in row.shape or ()]
    return nn.broadcast_to(as_tensor(0, row.dtype or FLOAT32), (0, *extents))
