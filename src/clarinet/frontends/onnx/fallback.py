"""Nodes that we cannot lower, as calls to ONNX's reference implementation on the host."""

import contextlib
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper

from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.model import static_type
from clarinet.frontends.onnx.tensors import describe
from clarinet.ir.primitives import Foreign
from clarinet.ir.tensor import Tensor, apply_all
from clarinet.ir.types import Array, TensorType

# Shape inference may need the values of constants up to this size.
_LARGEST_SHAPE_CONSTANT = 64
# The reference implementation knows what most operators mean in recent opsets only.
_RECENT_OPSET = 21
_ONNX_ERRORS = onnx.shape_inference.InferenceError, onnx.version_converter.ConvertError
_RANDOM = {
    *("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike"),
    *("RandomUniform", "RandomUniformLike"),
}


def on_host(
    node: onnx.NodeProto, inputs: Sequence[Tensor | None], opsets: Mapping[str, int], reason: str
) -> list[Tensor]:
    """One tensor for each of the node's outputs. Raises `UnsupportedError` if that fails too."""
    from onnx.reference import ReferenceEvaluator  # Slow to import.

    # A subgraph may read more than its node's inputs, and a random number must not be folded.
    if node.op_type in _RANDOM or any(attribute.HasField("g") for attribute in node.attribute):
        raise UnsupportedError(reason)
    given = {name: x for name, x in zip(node.input, inputs, strict=False) if x is not None}
    model = _single_node_model(node, given, opsets)
    if opsets.get("", _RECENT_OPSET) < _RECENT_OPSET:
        with contextlib.suppress(RuntimeError, *_ONNX_ERRORS):  # It lacks some conversions.
            model = onnx.version_converter.convert_version(model, _RECENT_OPSET)
    try:
        evaluator = ReferenceEvaluator(model)
    except (NotImplementedError, RuntimeError, TypeError):
        raise UnsupportedError(f"{reason}, nor does ONNX's reference implementation") from None

    def evaluate(arrays: Sequence[Array]) -> list[Array]:
        try:
            results = evaluator.run(None, dict(zip(given, arrays, strict=True)))
        except Exception as error:  # Foreign code, on data that we know nothing about.
            raise ModelError(f"node {node.name!r} ({node.op_type}) failed: {error}") from error
        return [np.asarray(result) for result in results]

    names = [name for name in node.output if name]
    if given and all(x.is_constant for x in given.values()):
        types = [TensorType(a.shape, a.dtype) for a in evaluate([x.fold() for x in given.values()])]
    else:
        try:
            inferred = onnx.shape_inference.infer_shapes(model).graph.output
        except _ONNX_ERRORS as error:
            raise ModelError(str(error)) from None
        types = [_static_type(value, reason) for value in inferred]

    def checked(arrays: Sequence[Array]) -> list[Array]:
        results = evaluate(arrays)
        if [result.shape for result in results] != [type.shape for type in types]:
            raise UnsupportedError(f"{reason}, and the shape of its output depends on the data")
        return results

    outputs = dict(
        zip(names, apply_all(Foreign(checked, tuple(types), reason), *given.values()), strict=True)
    )
    return [outputs[name or names[0]] for name in node.output]  # A nameless output is never read.


def _static_type(value: onnx.ValueInfoProto, reason: str) -> TensorType:
    if (type := static_type(describe(value))) is None:
        raise UnsupportedError(f"{reason}, and the shape of its output cannot be told in advance")
    return type


def _single_node_model(
    node: onnx.NodeProto, inputs: Mapping[str, Tensor], opsets: Mapping[str, int]
) -> onnx.ModelProto:
    graph = helper.make_graph(
        [node],
        "fallback",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        [
            onnx.numpy_helper.from_array(x.fold(), name)
            for name, x in inputs.items()
            if x.is_constant and x.size <= _LARGEST_SHAPE_CONSTANT
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(*x) for x in opsets.items()])
