"""Nodes that we cannot lower, as calls to ONNX's reference implementation on the host."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.model import static_type
from clarinet.frontends.onnx.errors import ONNX_ERRORS
from clarinet.frontends.onnx.graphs import Instruction
from clarinet.frontends.onnx.tensors import describe, dtype_of
from clarinet.frontends.tracing import numbers
from clarinet.ir.limits import MOST_AXES
from clarinet.ir.primitives import Foreign
from clarinet.ir.tensor import Tensor, apply_all
from clarinet.ir.types import INT64, Array, TensorType

# Shape inference may need the values of constants up to this size.
_LARGEST_SHAPE_CONSTANT = 64
# The reference implementation knows what most operators mean in recent opsets only.
_RECENT_OPSET = 21


def host_can_run(node: Instruction) -> bool:
    return _evaluator(node, {}) is not None


def on_host(node: Instruction, inputs: Sequence[Any], reason: str) -> list[Tensor]:
    """One tensor for each of the node's outputs. Raises `UnsupportedError` if that fails too."""
    given = {name: x for name, x in zip(node.inputs, inputs, strict=False) if x is not None}
    if node.bodies or not all(isinstance(x, Tensor) for x in given.values()):
        raise UnsupportedError(reason)
    if (prepared := _evaluator(node, given)) is None:
        raise UnsupportedError(f"{reason}, nor does ONNX's reference implementation")
    model, evaluator = prepared

    def evaluate(arrays: Sequence[Array]) -> list[Array]:
        feed = dict(zip(given, arrays, strict=True))
        try:
            results = evaluator.run(None, feed)
        except Exception as error:  # Foreign code, on data that we know nothing about.
            raise ModelError(f"node {node.name!r} ({node.operator}) failed: {error}") from error
        if any(isinstance(x, list | dict | None) for x in results):
            raise UnsupportedError(f"{reason}, and only tensors can come back from the host")
        return [np.asarray(x) for x in results]

    if given and all(x.is_constant for x in given.values()):
        values = evaluate([x.fold() for x in given.values()])
        types = [TensorType(x.shape, dtype_of(_element_type(x))) for x in values]
    else:
        try:
            inferred = onnx.shape_inference.infer_shapes(model).graph.output
        except ONNX_ERRORS as error:
            raise ModelError(str(error)) from None
        types = [type for value in inferred if (type := static_type(describe(value)))]
        if len(types) < len(inferred):
            types = _measured_types(evaluate, list(given.values()), len(inferred), reason)

    def checked(arrays: Sequence[Array]) -> list[Array]:
        results = evaluate(arrays)
        if [result.shape for result in results] != [type.shape for type in types]:
            raise UnsupportedError(
                f"{reason}, and its outputs are not of the shapes that ONNX says"
            )
        return results

    outputs = apply_all(Foreign(checked, tuple(types), reason), *given.values())
    by_name = dict(zip(filter(None, node.outputs), outputs, strict=True))
    return [by_name.get(name, outputs[0]) for name in node.outputs]  # A nameless one is never read.


def _measured_types(
    evaluate: Callable[[Sequence[Array]], list[Array]],
    inputs: Sequence[Tensor],
    count: int,
    reason: str,
) -> list[TensorType]:
    """Where ONNX cannot infer the outputs' types, the operator runs once more to tell them."""

    def measure(arrays: Sequence[Array]) -> list[Array]:
        return [
            np.array([_element_type(x), x.ndim, *x.shape, *[0] * (MOST_AXES - x.ndim)])
            for x in evaluate(arrays)
        ]

    descriptions = (TensorType((2 + MOST_AXES,), INT64),) * count
    return [
        TensorType(tuple(extents[:rank]), dtype_of(element_type))
        for element_type, rank, *extents in map(
            numbers, apply_all(Foreign(measure, descriptions, reason), *inputs)
        )
    ]


def _element_type(x: Array) -> int:
    return int(helper.np_dtype_to_tensor_dtype(x.dtype))


def _evaluator(
    node: Instruction, given: Mapping[str, Tensor]
) -> tuple[onnx.ModelProto, Any] | None:
    from onnx.reference import ReferenceEvaluator  # Slow to import.

    model = _single_node_model(node, given)
    if given and node.opsets.get("", _RECENT_OPSET) < _RECENT_OPSET:
        with contextlib.suppress(*ONNX_ERRORS):  # It lacks some conversions.
            model = onnx.version_converter.convert_version(model, _RECENT_OPSET)
    try:
        return model, ReferenceEvaluator(model)
    except Exception:  # Foreign code alone, which has no one error for a node that it refuses.
        return None


def _single_node_model(node: Instruction, inputs: Mapping[str, Tensor]) -> onnx.ModelProto:
    proto = onnx.NodeProto()
    proto.CopyFrom(node.proto)
    if inputs:  # In a function, a name may stand for an input that the caller has left out.
        proto.input[:] = [name if name in inputs else "" for name in node.inputs]
    graph = helper.make_graph(
        [proto],
        "fallback",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.outputs if name],
        [
            onnx.numpy_helper.from_array(x.fold(), name)
            for name, x in inputs.items()
            if x.is_constant and x.numel <= _LARGEST_SHAPE_CONSTANT
        ],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid(*x) for x in node.opsets.items()]
    )
