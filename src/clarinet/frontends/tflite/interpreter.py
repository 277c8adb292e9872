"""Walking a TFLite graph and calling a layer for each operator."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

import clarinet.frontends.tflite.operators  # noqa: F401  (fills the registry)
from clarinet.errors import InputError, ModelError, UnsupportedError
from clarinet.frontends import control
from clarinet.frontends.model import Layer, Model, NodeInfo, TensorInfo, Traced, tracing_node
from clarinet.frontends.tflite.reader import Instruction, Signature, Subgraph, read
from clarinet.frontends.tflite.registry import OPERATORS, Call, Complex, Value
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir import limits
from clarinet.ir.state import Variable
from clarinet.ir.tensor import Tensor, annotate, as_tensor, raw
from clarinet.ir.types import INT8

# These act on the interpreter's own state, so they are not in the table.
STATE_OPERATORS = ("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE")
# Nor are those that run subgraphs, which these options name.
SUBGRAPH_OPERATORS = {
    "CALL_ONCE": ["init_subgraph_index"],
    "IF": ["then_subgraph_index", "else_subgraph_index"],
    "STABLEHLO_COMPOSITE": ["decomposition_subgraph_index"],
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

    inputs, outputs = (
        [_describe(name, graph.tensors[index]) for name, index in indices.items()]
        for indices in (ends.inputs, ends.outputs)
    )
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


class _Interpreter:
    """What lasts from one trace to the next: the variables."""

    def __init__(self, subgraphs: list[Subgraph], graph: Subgraph) -> None:
        # A variable tensor goes by its index, and a resource by its container and its name.
        self.variables: dict[object, Variable] = {
            index: Variable(_cleared(tensor))
            for index, tensor in enumerate(graph.tensors)
            if tensor.is_variable
        }
        self._subgraphs = subgraphs
        limits.check(self._expanded_size(graph, {}), limits.MOST_NODES, "nodes")
        self.nodes = list(self._nodes(graph))
        known = {*OPERATORS, *STATE_OPERATORS, *SUBGRAPH_OPERATORS}
        if missing := sorted({node.operator for node in self.nodes} - known):
            raise UnsupportedError(f"Clarinet does not implement {', '.join(missing)}")
        for instruction in graph.instructions:
            if instruction.name == "CALL_ONCE":
                _Run(self, self.callees(instruction)[0], {}, is_setup=True)

    def callees(self, instruction: Instruction) -> list[Subgraph]:
        options = SUBGRAPH_OPERATORS.get(instruction.name, ())
        indices: list[int] = [instruction.options.get(option, -1) for option in options]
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
    return np.full(tensor.shape, tensor.zero_point if holds_zero_point else 0, tensor.dtype)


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
        declared = self._graph.tensors[index]
        value = self._values.get(index, declared.constant)
        if declared.is_variable and index not in self._values:
            value = self._variables[index].read()
        if value is None and any(index in x.outputs for x in self._graph.instructions):
            raise ModelError(f"tensor {declared.name!r} is read before it is made, as in a cycle")
        if value is None:
            raise ModelError(f"tensor {declared.name!r} is read, but nothing has computed it")
        if isinstance(value, Complex):
            return value
        if value.dtype.kind == "c":
            return Complex(as_tensor(value.fold().real), as_tensor(value.fold().imag))
        # Wider integers are biases and counts, whose scales only a few operators look up.
        return annotate(value, declared.quantization if value.dtype.itemsize <= 2 else None)

    def _execute(self, instruction: Instruction) -> None:
        if instruction.name in STATE_OPERATORS:
            self._access_resource(instruction)
            return
        tensors, inputs = self._graph.tensors, instruction.inputs
        if instruction.name in SUBGRAPH_OPERATORS:
            self._values.update(zip(instruction.outputs, self._control(instruction), strict=True))
            return

        def update(position: int, value: Tensor) -> None:
            if variable := self._variables.get(inputs[position]):
                variable.write(value)

        call = Call(
            [tensors[i] if i >= 0 else None for i in inputs],
            [tensors[i] for i in instruction.outputs],
            [tensors[i] for i in instruction.intermediates],
            update,
        )
        values = [self._value(i) if i >= 0 else None for i in inputs]
        results = OPERATORS[instruction.name](values, instruction.options, call)
        for index, result in zip(instruction.outputs, results, strict=True):
            if isinstance(result, Tensor) and result.dtype != tensors[index].dtype:
                raise UnsupportedError(f"it cannot make {tensors[index].dtype} from these inputs")
            self._values[index] = result

    def _control(self, instruction: Instruction) -> Sequence[Value]:
        first, *others = self._interpreter.callees(instruction)
        inputs = [self._value(index) for index in instruction.inputs]
        if instruction.name == "IF":
            then, otherwise = (partial(self._call, x, inputs[1:]) for x in (first, *others))
            return control.branch(self.tensor(instruction.inputs[0]), then, otherwise)
        if instruction.name != "WHILE":
            return self._call(first, inputs)

        # Weights and bounds go round too. Left out of the state, they stay constants.
        (body,) = others
        changing = [
            i
            for i, ends in enumerate(zip(body.inputs, body.outputs, strict=True))
            if ends[0] != ends[1]
        ]

        def with_state(state: Sequence[Value]) -> list[Value]:
            replaced = dict(zip(changing, state, strict=True))
            return [replaced.get(i, x) for i, x in enumerate(inputs)]

        def round_(_: Tensor, state: Sequence[Value]) -> control.Round:
            following = self._call(body, with_state(state))
            (goes_on,) = self._call(first, following)
            return control.Round(goes_on, [following[i] for i in changing])

        (starts,) = self._call(first, inputs)
        return with_state(control.loop(round_, [inputs[i] for i in changing], starts=starts)[0])

    def _call(self, graph: Subgraph, inputs: Sequence[Value]) -> list[Any]:
        run = _Run(self._interpreter, graph, dict(zip(graph.inputs, inputs, strict=True)))
        return [raw(x) if isinstance(x, Tensor) else x for x in map(run._value, graph.outputs)]

    def _access_resource(self, instruction: Instruction) -> None:
        inputs, outputs, options = instruction.inputs, instruction.outputs, instruction.options
        if instruction.name == "VAR_HANDLE":
            self._resources[outputs[0]] = options["container"], options["shared_name"]
        elif instruction.name == "READ_VARIABLE":
            if (key := self._resources[inputs[0]]) not in self._variables:
                raise ModelError("it reads a variable that has never been given a value")
            self._values[outputs[0]] = self._variables[key].read()
        elif instruction.name == "ASSIGN_VARIABLE":
            key, value = self._resources[inputs[0]], self.tensor(inputs[1])
            if self._is_setup:
                self._variables[key] = Variable(value.fold())
            else:
                self._variables.setdefault(key, Variable(np.zeros(value.shape, value.dtype))).write(
                    value
                )
