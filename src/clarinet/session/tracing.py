"""Tracing a model with symbolic extents, and with a further symbol for each value that it reads."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from clarinet.errors import DeviceError, Error
from clarinet.frontends.model import Model, TensorInfo
from clarinet.ir.expression import Call
from clarinet.ir.graph import Graph
from clarinet.ir.loop import Loop, all_nodes
from clarinet.ir.node import Node, ancestors
from clarinet.ir.primitives import Concatenate, Foreign, Gather, Map, Pad, Reduce, Sizes, View
from clarinet.ir.reads import NotConstantError, extents_in, run_time_reader
from clarinet.ir.state import Access, Variable, recording_variables
from clarinet.ir.tensor import Tensor, apply_all, from_extents
from clarinet.ir.types import UINT8, Array, TensorType
from clarinet.kernels.targets.profile import Profile
from clarinet.runtime.arrays import Value
from clarinet.runtime.fallback import FallbackPolicy
from clarinet.runtime.guards import GuardedGraph, as_sizes
from clarinet.session.hints import Hints
from clarinet.session.interface import ALL_OUTPUTS, Interface, NeedsValuesError, Outputs
from clarinet.session.signatures import Input, Signature, ones
from clarinet.symbolic import (
    Extent,
    ShapeEnv,
    formula_of,
    indicator,
    is_static,
    new_symbol,
    settled,
    simplified,
)

# Only a small tensor may decide a shape: each of its elements becomes a symbol.
_LARGEST_READ = 512
# Enough for a padding of eight axes, before and after.
_LONGEST_SHAPE = 16
_FEWEST_TIED = 4
# Where nothing is declared, a last axis up to this length is taken for a pixel's channels.
_MOST_CHANNELS = 4
_WIDEST_VECTOR, _LONG_ROW = 16, 256
# What kernels are chosen for, where one executable serves all sizes.
_TYPICAL_BATCH, _TYPICAL_EXTENT = 1, 256
# OpenCL requires these to be correctly rounded.
_EXACT_OPERATIONS = {
    *("add", "subtract", "multiply", "negative", "abs", "minimum", "maximum"),
    *("floor", "ceil", "round", "cast", "equal", "not_equal", "less", "less_equal", "where"),
}


class _InterruptedError(BaseException):
    """Carries a fault of an earlier node past the front end, which would blame the present one."""


class Tracer:
    """One trace. `sizes` are the inputs' extents, and then what a run has read so far."""

    def __init__(
        self,
        env: ShapeEnv,
        sizes: Sequence[int],
        values: Sequence[Value] | None,
        state: Callable[[Variable], Value],
        policy: FallbackPolicy,
        profile: Profile | None,
    ) -> None:
        self._policy, self._profile = policy, profile
        self._env, self._sizes, self._values, self._state = env, sizes, values, state
        self._inputs: list[Tensor] = []
        self._accesses: Mapping[Variable, Access] = {}
        self._reads: dict[Tensor, list[Extent]] = {}
        self._hints = Hints(env, self._given)

    def trace(
        self, model: Model, signature: Signature, wanted: Outputs = ALL_OUTPUTS
    ) -> tuple[GuardedGraph, Interface]:
        declared = {x.name: x for x in (*model.inputs, *model.optional_inputs)}
        inputs = {x.name: self._symbolic(x, declared[x.name]) for x in signature}
        inputs |= _tied(inputs, declared)
        self._inputs = list(inputs.values())
        token = run_time_reader.set(self._read)
        try:
            with recording_variables() as self._accesses:
                outputs = model.trace(inputs)
        except _InterruptedError as interruption:
            raise interruption.args[0] from None
        finally:
            run_time_reader.reset(token)

        outputs = {name: x for name, x in outputs.items() if name in wanted or not wanted}
        accesses = self._accesses.values()
        graph = Graph(
            (*self._inputs, *(x.before for x in accesses)),
            (*self._reads, *outputs.values(), *(x.after for x in accesses)),
        )
        nodes = {
            name: type(node.primitive).__name__
            for node in all_nodes(graph)
            if not isinstance(node.primitive, Sizes)
            for name in node.names or [node.label]
        }
        if self._env.replacements and not all(x.is_static for x in _tensors(graph)):
            graph = graph.mapped_extents(simplified)
        quantizations = {name: x.quantization for name, x in outputs.items()}
        interface = Interface(quantizations, list(self._accesses), nodes)
        return GuardedGraph(graph, self._env, len(self._reads), may_alias=True), interface

    def _symbolic(self, given: Input, declared: TensorInfo) -> Tensor:
        extents = (self._extent(given, declared, axis) for axis in range(given.rank))
        return Tensor(TensorType(tuple(extents), given.dtype))

    def _extent(self, given: Input, declared: TensorInfo, axis: int) -> Extent:
        env, shape = self._env, declared.shape
        size = self._sizes[len(env.sizes)]
        typical = _TYPICAL_BATCH if axis == _batch_axis(declared) else _TYPICAL_EXTENT
        n = new_symbol(env, size, typical=typical)
        # Sizes up to this one get a trace each.
        small = 1 if env.specialization == "classes" else 0
        if shape is None:
            small = _MOST_CHANNELS if axis == given.rank - 1 > 0 else 1
        is_fixed = shape is not None and isinstance(shape[axis], int)
        if is_fixed or env.specialization == "inputs" or n <= small:
            return settled(n)
        # The rows of most 8-bit images are whole vectors, which kernels can then count on.
        is_image = shape is None and given.dtype == UINT8 and given.rank in (2, 3)
        if is_image and axis == 1 and _is_long_and_whole(n):
            return n // _WIDEST_VECTOR * _WIDEST_VECTOR
        return simplified(n)

    def _read(self, tensor: Tensor) -> list[Extent]:
        if tensor in self._reads:
            return list(map(simplified, self._reads[tensor]))
        if not tensor.needs_data and not _is_computed_exactly(tensor, self._profile):
            return list(tensor.fold().ravel().tolist())
        nodes = ancestors([tensor], lambda x: not x.needs_data or x in self._reads)
        involved = dict.fromkeys([tensor, *(x for node in nodes for x in node.inputs)])
        given = {*self._inputs, *(x.before for x in self._accesses.values())}
        # What has no node and is not given is a loop's state, which has a value for each round.
        if any(x.node is None and x not in given for x in involved) or tensor.size > _LARGEST_READ:
            raise NotConstantError(tensor)
        if nodes and _is_shape_arithmetic(nodes):
            return self._replayed_on_extents(tensor, nodes)

        known = self._sizes[len(self._env.sizes) :][: tensor.size]
        self._env.stage += 1
        hints = known if len(known) == tensor.size else self._hints_for(tensor)
        self._reads[tensor] = [new_symbol(self._env, n, None, _TYPICAL_EXTENT) for n in hints]
        return list(self._reads[tensor])

    def _replayed_on_extents(self, tensor: Tensor, nodes: Sequence[Node]) -> list[Extent]:
        """Only what `nodes` start from is read, which on the host takes no wait."""
        new: dict[Tensor, Tensor] = {}
        for node in nodes:
            for x in node.inputs:
                if x.needs_data and x not in new:
                    new[x] = from_extents(self._read(x), x.type)
            results = apply_all(node.primitive, *(new.get(x, x) for x in node.inputs))
            new.update(zip(node.outputs, results, strict=True))
        return extents_in(new[tensor])

    def _hints_for(self, tensor: Tensor) -> list[int]:
        if self._values is None and tensor.needs_data and not _may_be_a_count(tensor):
            raise NeedsValuesError
        nodes = ancestors([tensor], lambda x: x.is_constant)
        try:
            self._policy.admit(
                {x: x.primitive.reason for x in nodes if isinstance(x.primitive, Foreign)}
            )
            return as_sizes(self._hints.of(tensor))
        except MemoryError as error:
            raise _InterruptedError(DeviceError(f"the host is out of memory: {error}")) from None
        except Error as error:
            raise _InterruptedError(error) from error

    def _given(self, tensor: Tensor) -> Array:
        for variable, access in self._accesses.items():
            if access.before is tensor:
                return np.asarray(self._state(variable))
        if self._values is None:
            return ones(tuple(self._env.hint(formula_of(n)) for n in tensor.extents), tensor.dtype)
        return np.asarray(self._values[self._inputs.index(tensor)])


def _tied(inputs: Mapping[str, Tensor], declared: Mapping[str, TensorInfo]) -> dict[str, Tensor]:
    """Many inputs that are declared alike, as a model's caches are, share their extents if equal.

    All layers then have the same formulas, which a run evaluates once.
    """
    groups: defaultdict[tuple[object, ...], list[str]] = defaultdict(list)
    for name in inputs:
        if (shape := declared[name].shape) and all(shape):
            groups[tuple(shape)].append(name)
    tied = {}
    for first, *others in (x for x in groups.values() if len(x) >= _FEWEST_TIED):
        extents = inputs[first].extents
        for name in others:
            if inputs[name].extents == extents:
                tied[name] = Tensor(TensorType(extents, inputs[name].dtype))
    return tied


def _tensors(graph: Graph) -> list[Tensor]:
    return [*graph.inputs, *graph.outputs, *(x for node in graph.nodes for x in node.inputs)]


def _may_be_a_count(tensor: Tensor) -> bool:
    """Any hint will do for one. A condition or an option would be compiled for a guess."""
    nodes = ancestors([tensor], lambda x: not x.needs_data)
    has_loop = any(isinstance(node.primitive, Loop) for node in nodes)  # It might never end.
    return bool(nodes) and tensor.dtype.kind in "iu" and not has_loop


def _is_computed_exactly(tensor: Tensor, profile: Profile | None) -> bool:
    """Whether the device gets the host's bits. A last bit can make an extent one less."""
    if profile is None:
        return False
    exact = _EXACT_OPERATIONS | ({"divide", "sqrt"} if profile.has_exact_division else set())

    def is_exact(node: Node) -> bool:
        match node.primitive:
            case Map(expression):
                calls = (x for x in expression.terms if isinstance(x, Call))
                return all(x.operation in exact or x.dtype.kind != "f" for x in calls)
            case Reduce(kind):
                return kind in ("min", "max")
        return isinstance(node.primitive, Sizes | View | Concatenate | Gather)

    nodes = ancestors([tensor], lambda x: x.is_constant)
    types = {x.dtype for node in nodes for x in node.outputs}
    return all(map(is_exact, nodes)) and all(map(profile.supports, types))


def _is_long_and_whole(row: Extent) -> bool:
    """One guard comes first for both, so that all other rows share a trace."""
    is_both = indicator(row - _LONG_ROW + 1) > indicator(row % _WIDEST_VECTOR)
    return is_both and row >= _LONG_ROW and row % _WIDEST_VECTOR == 0


def _batch_axis(declared: TensorInfo) -> int | None:
    names = [str(n).lower() for n in declared.shape or ()]
    named = (axis for axis, name in enumerate(names) if "batch" in name or name in ("n", "b"))
    return next(named, 0 if len(names) > 1 else None)


def _is_shape_arithmetic(nodes: Sequence[Node]) -> bool:
    """Whether they only pick, join and map the integers of scalars and of short vectors.

    Anything more is the model's work on its data, and so is for the device.
    """
    made = {x for node in nodes for x in node.outputs}
    read = {x for node in nodes for x in node.inputs}
    return (
        all(isinstance(node.primitive, Map | View | Concatenate | Pad | Gather) for node in nodes)
        and all(is_static(*x.extents) for x in made | read)
        and all(x.numel <= _LONGEST_SHAPE and x.dtype.kind != "f" for x in made | read)
        and all(x.ndim <= 1 or x.numel == 1 or not x.needs_data for x in read - made)
    )
