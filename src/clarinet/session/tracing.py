"""Tracing a model for one run, and cutting it into segments wherever the trace needs a value."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from clarinet.errors import Error
from clarinet.frontends.model import Model, TensorInfo
from clarinet.ir.graph import Graph
from clarinet.ir.halves import widened, with_wide_inputs
from clarinet.ir.loop import all_nodes
from clarinet.ir.node import Node, ancestors, as_declared
from clarinet.ir.primitives import Concatenate, Gather, Map, Pad, View
from clarinet.ir.state import Access, Variable, recording_variables
from clarinet.ir.tensor import NotConstantError, Tensor, is_view, run_time_reader
from clarinet.ir.types import Array, TensorType
from clarinet.runtime.arrays import Value
from clarinet.runtime.executors import Compiled
from clarinet.session.compiler import Compiler
from clarinet.session.segments import Key, LastSegment, Position, Segment, Values, Work

# Only a small tensor may decide a shape: its value is a key in the tree of segments.
_LARGEST_READ = 512
# Enough for a padding of eight axes, before and after.
_LONGEST_SHAPE = 16


class _InterruptedError(BaseException):
    """Leaves the trace without a front end taking it for a fault of the node that it is at."""


class Tracer:
    """One trace. It passes through `path`, the segments that have run, and adds the rest.

    Without `values`, it gets only as far as the first value that it needs.
    """

    def __init__(
        self,
        compiler: Compiler,
        path: list[Segment],
        values: Values | None,
        *,
        add: Callable[[Segment | LastSegment, Iterable[Variable]], None],
        state: Callable[[Variable], Value],
    ) -> None:
        self._compiler, self._path, self._values = compiler, path, values
        self._add, self._state = add, state
        self._kinds: list[Hashable] = []
        self._depth = 0
        self._keys: dict[Tensor, Key] = {}
        self._tensors: dict[Key, Tensor] = {}
        self._known: dict[Tensor, Array] = {}
        self._accesses: Mapping[Variable, Access] = {}

    def trace(self, model: Model, types: Mapping[str, TensorType]) -> LastSegment | None:
        symbols = {name: Tensor(type) for name, type in types.items()}
        self._name(dict(symbols.items()))
        token = run_time_reader.set(self._bits)
        try:
            with recording_variables() as self._accesses:
                outputs = model.trace(symbols)
        except _InterruptedError as interruption:
            if interruption.args:
                raise interruption.args[0] from None
            return None
        finally:
            run_time_reader.reset(token)

        self._name_variables()
        results = [*outputs.values(), *(access.after for access in self._accesses.values())]
        keyed: dict[Key, Tensor] = {Position(self._depth, i): x for i, x in enumerate(results)}
        work = self._compile(keyed, is_last=True)
        infos = [
            TensorInfo(name, list(x.extents), x.dtype, x.quantization)
            for name, x in outputs.items()
        ]
        last = LastSegment(work, infos, list(self._accesses))
        self._add(last, self._accesses)
        self._supply(work.inputs)
        return last

    def _bits(self, tensor: Tensor) -> list[int]:
        value = self._read(tensor).ravel()
        return list(
            (value.view(f"i{value.itemsize}") if value.dtype.kind == "f" else value).tolist()
        )

    def _read(self, tensor: Tensor) -> Array:
        if tensor in self._known:
            return self._known[tensor]
        self._name_variables()
        nodes = ancestors([tensor], lambda x: x.is_constant or self._is_computed(x))
        involved = [tensor, *(x for node in nodes for x in node.inputs)]
        # What has no node and no name is the state of a loop, which has a value for each round.
        if tensor.numel > _LARGEST_READ or any(
            x.node is None and x not in self._keys for x in involved
        ):
            raise NotConstantError(tensor)

        is_arithmetic = _is_shape_arithmetic(nodes)
        try:
            self._known[tensor] = self._end_segment(tensor, nodes, is_arithmetic=is_arithmetic)
        except Error as error:
            raise _InterruptedError(error) from error
        return self._known[tensor]

    def _end_segment(self, tensor: Tensor, nodes: Sequence[Node], *, is_arithmetic: bool) -> Array:
        """Mere arithmetic on shapes is folded on the host, and hands over only its result."""
        computed = [x for node in nodes for x in node.outputs if x is tensor or not is_arithmetic]
        self._name({Position(self._depth, i): x for i, x in enumerate(computed)})
        key = self._keys[tensor]
        self._kinds.append(kind := (self._depth, len(computed), is_arithmetic))
        if self._depth == len(self._path):
            prepare = self._fold if is_arithmetic else self._compile
            outputs = {
                x: self._tensors[x] for x in (key, *self._compiler.handed_over.get(kind, ()))
            }
            segment = Segment(prepare(outputs) if nodes else None, key)
            self._add(segment, self._accesses)
            self._path.append(segment)
        if self._values is None:
            raise _InterruptedError
        self._supply([key])
        self._depth += 1
        self._values[key] = value = np.array(self._values[key])
        return as_declared([value], [tensor])[0]

    def _supply(self, keys: Sequence[Key]) -> None:
        """Give these keys values. Only now does a segment learn what the later ones need of it."""
        values = self._values
        if values is None:
            return
        wanted: dict[int, list[Key]] = {}
        for key in keys:
            if isinstance(key, Variable) and key not in values:
                values[key] = self._state(key)
            elif isinstance(key, Position) and key not in values:
                wanted.setdefault(key.depth, []).append(key)
        for depth, missing in sorted(wanted.items()):
            segment = self._path[depth]
            work = segment.work
            assert work is not None
            if not set(missing) <= set(work.outputs):
                outputs = {key: self._tensors[key] for key in (*work.outputs, *missing)}
                work = segment.work = self._compile(outputs, depth, work)
                self._compiler.handed_over[self._kinds[depth]] = work.outputs
            self._supply(work.inputs)
            work.run(values)

    def _fold(self, outputs: Mapping[Key, Tensor]) -> Work:
        graph, sources = Graph.cut(list(outputs.values()), self._is_computed)

        def run(inputs: Sequence[Value], _into: object = None) -> list[Any]:
            return graph.evaluate([np.asarray(x) for x in inputs])

        return Work(Compiled(run, {}), [self._keys[x] for x in sources], list(outputs), True, {})

    def _compile(
        self,
        outputs: Mapping[Key, Tensor],
        depth: int | None = None,
        earlier: Work | None = None,
        *,
        is_last: bool = False,
    ) -> Work:
        # Segments hand over float16 as float32, since none can change what another has compiled.
        results = [x if is_last else widened(x) for x in outputs.values()]
        graph, sources = Graph.cut(results, lambda x: self._is_computed(x, depth))
        inputs = [self._keys[x] for x in sources]
        pairs = zip(graph.inputs, inputs, strict=True)
        graph = with_wide_inputs(graph, [x for x, key in pairs if isinstance(key, Position)])
        # Most models only ever see one shape, and get kernels made for it. A second graph is a sign
        # that more will follow.
        variable_extents = earlier.variable_extents if earlier else self._compiler.has_compiled
        may_repeat = (self._depth if depth is None else depth) > 0
        compiled = self._compiler.compile(
            graph, variable_extents=variable_extents, may_repeat=may_repeat
        )
        nodes = {
            name: type(node.primitive).__name__
            for node in all_nodes(graph)
            for name in node.names or [node.label]
        }
        return Work(compiled, inputs, list(outputs), variable_extents, nodes)

    def _is_computed(self, tensor: Tensor, depth: int | None = None) -> bool:
        """Whether a segment before this one can hand it over. A view is cheaper to take again."""
        key, depth = self._keys.get(tensor), self._depth if depth is None else depth
        return isinstance(key, Position) and key.depth < depth and not is_view(tensor)

    def _name(self, tensors: Mapping[Key, Tensor]) -> None:
        self._tensors.update(tensors)
        self._keys.update((tensor, key) for key, tensor in tensors.items())

    def _name_variables(self) -> None:
        self._name({variable: access.before for variable, access in self._accesses.items()})


def _is_shape_arithmetic(nodes: Sequence[Node]) -> bool:
    """Whether they only pick, join and map the integers of scalars and of short vectors.

    Anything more is the model's work on its data, and so is for the device.
    """
    made = {x for node in nodes for x in node.outputs}
    read = {x for node in nodes for x in node.inputs}
    return (
        all(isinstance(node.primitive, Map | View | Concatenate | Pad | Gather) for node in nodes)
        and all(x.numel <= _LONGEST_SHAPE and x.dtype.kind != "f" for x in made | read)
        and all(x.ndim <= 1 or x.numel == 1 or x.is_constant for x in read - made)
    )
