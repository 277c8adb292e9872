"""Walking a TFLite graph and calling a layer for each operator."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import clarinet.frontends.tflite.operators  # noqa: F401  (fills the registry)
from clarinet.errors import InputError, ModelError, UnsupportedError
from clarinet.frontends.model import Layer, Model, NodeInfo, TensorInfo, Traced
from clarinet.frontends.tflite import elements
from clarinet.frontends.tflite.control_flow import SUBGRAPH_OPERATORS
from clarinet.frontends.tflite.operands import Complex, Value
from clarinet.frontends.tflite.reader import Instruction, Signature, Subgraph, read
from clarinet.frontends.tflite.registry import OPERATORS, Call, check_count
from clarinet.frontends.tflite.tensors import Declared
from clarinet.frontends.tracing import numbers, tracing_node
from clarinet.ir import limits
from clarinet.ir.state import Variable
from clarinet.ir.tensor import Tensor, annotate, as_tensor, raw
from clarinet.ir.types import INT8

# These act on the interpreter's own state, so they are not in the table. Each has so many inputs
# and outputs.
STATE_OPERATORS = {
    "ASSIGN_VARIABLE": (2, 0),
    "CALL_ONCE": (0, 0),
    "READ_VARIABLE": (1, 1),
    "VAR_HANDLE": (0, 1),
}
# The options that name subgraphs.
_SUBGRAPH_OPTIONS = {
    "CALL_ONCE": ["init_subgraph_index"],
    "IF": ["then_subgraph_index", "else_subgraph_index"],
    "STABLEHLO_CASE": ["branch_subgraph_indices"],
    "STABLEHLO_COMPOSITE": ["decomposition_subgraph_index"],
    "STABLEHLO_REDUCE_WINDOW": ["body_subgraph_index"],
    "STABLEHLO_SCATTER": ["update_computation_subgraph_index"],
    "WHILE": ["cond_subgraph_index", "body_subgraph_index"],
}


def from_tflite(content: bytes, label: str, signature: str | None) -> Model:
    subgraphs, signatures = read(content, label)
    if signature is not None and signature not in signatures:
        offered = ", ".join(map(repr, signatures)) or "none"
        raise InputError(f"{label} has no signature {signature!r}; it has {offered}")
    main = subgraphs[0]
    ends = (
        Signature(0, _by_name(main, main.inputs), _by_name(main, main.outputs))
        if signature is None
        else signatures[signature]
    )
    graph = subgraphs[ends.subgraph]
    interpreter = _Interpreter(subgraphs, graph)

    def trace(inputs: Mapping[str, Tensor]) -> Traced:
        run = _Run(interpreter, graph, {index: inputs[name] for name, index in ends.inputs.items()})
        return {name: run.tensor(index) for name, index in ends.outputs.items()}, run.layers()

    inputs = [_describe(name, graph.tensors[index]) for name, index in ends.inputs.items()]
    outputs = [_describe_output(name, graph.tensors[i]) for name, i in ends.outputs.items()]
    return Model(
        trace, inputs, outputs, variables=interpreter.variables.values(), nodes=interpreter.nodes
    )


def _by_name(graph: Subgraph, indices: list[int]) -> dict[str, int]:
    """TFLite does not insist on names, nor that they differ."""
    names: dict[str, int] = {}
    for position, index in enumerate(indices):
        name = graph.tensors[index].name
        names[name if name and name not in names else f"{name}#{position}"] = index
    return names


def _describe(name: str, tensor: Declared) -> TensorInfo:
    if tensor.dtype.kind == "c":
        raise UnsupportedError(f"{name!r} is complex, which a model's inputs and outputs cannot be")
    shape: list[int | str | None] = [None if n < 0 else n for n in tensor.signature]
    return TensorInfo(name, shape, tensor.dtype, tensor.quantization)


def _describe_output(name: str, tensor: Declared) -> TensorInfo:
    """Converters leave out the shapes that they cannot infer, as after a custom operator."""
    info = _describe(name, tensor)
    return info if tensor.has_rank else replace(info, shape=None)


class _Interpreter:
    """What lasts from one trace to the next: the variables."""

    def __init__(self, subgraphs: list[Subgraph], graph: Subgraph) -> None:
        # A variable tensor goes by its index, and a resource by its container and its name.
        self.variables: dict[object, Variable] = {
            index: Variable(_cleared(tensor))
            for index, tensor in enumerate(graph.tensors)
            if tensor.is_variable
        }
        self.graph, self._subgraphs = graph, subgraphs
        limits.check(self._expanded_size(graph, {}), limits.MOST_NODES, "nodes")
        self.nodes = list(self._nodes(graph))
        known = {*OPERATORS, *STATE_OPERATORS, *SUBGRAPH_OPERATORS}
        if missing := sorted({node.operator for node in self.nodes} - known):
            raise UnsupportedError(f"Clarinet does not implement {', '.join(missing)}")
        for instruction in graph.instructions:
            if instruction.name == "CALL_ONCE":
                _Run(self, self.callees(instruction)[0], {}, is_setup=True)

    def callees(self, instruction: Instruction) -> list[Subgraph]:
        options = _SUBGRAPH_OPTIONS.get(instruction.name, ())
        indices = [i for x in options for i in numbers(instruction.options.get(x, -1))]
        if not all(0 <= index < len(self._subgraphs) for index in indices):
            raise ModelError(f"{instruction.name} names a subgraph that the model does not have")
        return [self._subgraphs[index] for index in indices]

    def _expanded_size(self, graph: Subgraph, known: dict[Hashable, int], depth: int = 0) -> int:
        """Its operators with those of the subgraphs that they call."""
        if depth == limits.MOST_NESTING:
            raise limits.LimitError(
                f"subgraphs are nested more than {depth} deep, or a subgraph calls itself"
            )
        if (key := (id(graph), depth)) not in known:
            callees = [x for instruction in graph.instructions for x in self.callees(instruction)]
            inner = sum(self._expanded_size(x, known, depth + 1) for x in callees)
            known[key] = len(graph.instructions) + inner
        return known[key]

    def _nodes(self, graph: Subgraph) -> Iterator[NodeInfo]:
        for instruction in graph.instructions:
            yield NodeInfo(_node_name(graph, instruction), instruction.name)
            for callee in self.callees(instruction):
                yield from self._nodes(callee)


def _node_name(graph: Subgraph, instruction: Instruction) -> str:
    return next((graph.tensors[i].name for i in instruction.outputs), "") or instruction.name


def _cleared(tensor: Declared) -> np.ndarray:
    limits.check_table(*tensor.shape)
    holds_zero_point = tensor.dtype == INT8 and tensor.quantization
    zero = as_tensor(tensor.zero_point, INT8).fold() if holds_zero_point else 0
    return np.full(tensor.shape, zero, tensor.dtype)


class _Run:
    """One pass over a subgraph."""

    def __init__(
        self,
        interpreter: _Interpreter,
        graph: Subgraph,
        inputs: Mapping[int, Value],
        is_setup: bool = False,
    ) -> None:
        self._interpreter = interpreter
        self._variables, self._graph, self._is_setup = interpreter.variables, graph, is_setup
        self._values: dict[int, Value] = dict(inputs)
        self._resources: dict[int, object] = {}
        for instruction in graph.instructions:
            with tracing_node(_node_name(graph, instruction), instruction.name):
                self._execute(instruction)

    def tensor(self, index: int) -> Tensor:
        value = self._value(index)
        if isinstance(value, Complex):
            raise ModelError(f"tensor {self._graph.tensors[index].name!r} should not be complex")
        return value

    def layers(self) -> Iterator[Layer]:
        graph = self._graph
        makers = {index: x for x in graph.instructions for index in x.outputs}
        for name, index in _by_name(graph, list(makers)).items():
            if isinstance(self._values.get(index), Tensor):
                maker = makers[index]
                yield Layer(_node_name(graph, maker), maker.name, name, self.tensor(index))

    def _value(self, index: int) -> Value:
        if index < 0:
            raise ModelError("one of its inputs is missing")
        declared = self._graph.tensors[index]
        is_narrow = declared.dtype.itemsize <= 2
        value = self._values.get(index, declared.constant)
        if declared.is_variable and index not in self._values:
            if not self._has_variable(index):
                raise UnsupportedError("a variable tensor has to be in the main subgraph")
            value = self._variables[index].read()
        if value is None and any(index in x.outputs for x in self._graph.instructions):
            raise ModelError(f"tensor {declared.name!r} is read before it is made, as in a cycle")
        if value is None:
            raise ModelError(f"tensor {declared.name!r} is read, but nothing has computed it")
        if isinstance(value, Complex):
            return value
        if value.dtype != declared.dtype:
            raise ModelError(
                f"tensor {declared.name!r} is {declared.dtype}, but gets {value.dtype}"
            )
        if value.dtype.kind == "c":
            return Complex(as_tensor(value.fold().real), as_tensor(value.fold().imag))
        # Wider integers are biases and counts, whose scales only a few operators look up.
        return annotate(value, declared.quantization if is_narrow else None)

    def _has_variable(self, index: int) -> bool:
        return self._graph is self._interpreter.graph and index in self._variables

    def _execute(self, instruction: Instruction) -> None:
        if instruction.name in STATE_OPERATORS:
            self._access_resource(instruction)
            return
        tensors, inputs = self._graph.tensors, instruction.inputs
        if instruction.name in SUBGRAPH_OPERATORS:
            self._assign(instruction.outputs, self._control(instruction))
            return

        def update(position: int, value: Tensor) -> None:
            if self._has_variable(inputs[position]):
                self._variables[inputs[position]].write(value)

        call = Call(
            [tensors[i] if i >= 0 else None for i in inputs],
            [tensors[i] for i in instruction.outputs],
            [tensors[i] for i in instruction.intermediates],
            self._interpreter.callees(instruction),
            update,
        )
        values = [self._value(i) if i >= 0 else None for i in inputs]
        self._assign(instruction.outputs, OPERATORS[instruction.name](values, instruction, call))

    def _assign(self, indices: Sequence[int], values: Sequence[Value]) -> None:
        check_count("outputs", indices, len(values))
        for index, value in zip(indices, values, strict=True):
            declared = self._graph.tensors[index]
            dtype = value.dtype if isinstance(value, Tensor) else np.dtype(np.complex64)
            if dtype != declared.dtype:
                raise UnsupportedError(f"it cannot make {declared.dtype} from these inputs")
            if isinstance(value, Tensor):
                value = elements.narrowed(raw(value), declared.type_name)
            self._values[index] = value

    def _control(self, instruction: Instruction) -> Sequence[Value]:
        inputs = [self._value(index) for index in instruction.inputs]
        callees = self._interpreter.callees(instruction)
        if instruction.name != "WHILE":
            for callee in callees:
                check_count("outputs", instruction.outputs, len(callee.outputs))
        return SUBGRAPH_OPERATORS[instruction.name](self._call, callees, inputs)

    def _call(self, graph: Subgraph, inputs: Sequence[Value]) -> list[Any]:
        check_count("inputs of its subgraph", graph.inputs, len(inputs))
        run = _Run(self._interpreter, graph, dict(zip(graph.inputs, inputs, strict=True)))
        return [raw(x) if isinstance(x, Tensor) else x for x in map(run._value, graph.outputs)]

    def _access_resource(self, instruction: Instruction) -> None:
        inputs, outputs, options = instruction.inputs, instruction.outputs, instruction.options
        input_count, output_count = STATE_OPERATORS[instruction.name]
        check_count("inputs", inputs, input_count)
        check_count("outputs", outputs, output_count)
        if instruction.name == "VAR_HANDLE":
            self._resources[outputs[0]] = options["container"], options["shared_name"]
        elif instruction.name == "READ_VARIABLE":
            if (key := self._resource(inputs[0])) not in self._variables:
                raise ModelError("it reads a variable that has never been given a value")
            self._assign(outputs, [self._variables[key].read()])
        elif instruction.name == "ASSIGN_VARIABLE":
            key, value = self._resource(inputs[0]), self.tensor(inputs[1])
            if self._is_setup:
                self._variables[key] = Variable(value.fold())
            else:
                empty = Variable(np.zeros(value.extents, value.dtype))
                self._variables.setdefault(key, empty).write(value)

    def _resource(self, index: int) -> object:
        if index not in self._resources:
            raise ModelError("its first input has to come from a VAR_HANDLE")
        return self._resources[index]
