"""Graphs: everything between some inputs and some outputs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from clarinet.ir.node import Node, ancestors, as_declared, in_place_of
from clarinet.ir.primitives import Sizes, View
from clarinet.ir.tensor import Tensor, from_extents, value_of, view, with_outputs
from clarinet.ir.types import Array
from clarinet.symbolic import Extent, Symbolic, mapped_extents, surely_equal

Rule: TypeAlias = Callable[[Node, Callable[[Tensor], Tensor]], Tensor | Sequence[Tensor] | None]


@dataclass(frozen=True, eq=False)
class Graph:
    """Dead code and folded constants need no pass: they are simply not among `nodes`."""

    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    @staticmethod
    def cut(
        outputs: Sequence[Tensor], is_given: Callable[[Tensor], bool], first: Sequence[Tensor] = ()
    ) -> tuple["Graph", list[Tensor]]:
        """The part of a trace between given tensors and `outputs`, and what its inputs stand for.

        Those are `first`, whether they are needed or not, and then the others that are needed.
        """
        nodes = ancestors(outputs, lambda x: x.is_constant or is_given(x))
        read = [*(x for node in nodes for x in node.inputs), *outputs]
        given = [x for x in read if not x.is_constant and (x.node is None or is_given(x))]
        sources = list(dict.fromkeys([*first, *given]))
        graph = Graph(tuple(sources), tuple(outputs))
        # Fresh inputs, or a pass would look through them at the nodes that were cut off.
        fresh = [Tensor(x.stored_type) if x.node else x for x in sources]
        return graph if fresh == sources else graph.rewrite(lambda *_: None, fresh), sources

    @cached_property
    def nodes(self) -> list[Node]:
        inputs = set(self.inputs)
        return ancestors(self.outputs, lambda tensor: tensor.is_constant or tensor in inputs)

    @cached_property
    def readers(self) -> Mapping[Tensor, list[Node | None]]:
        """The nodes that read each tensor, and None if it is an output."""
        readers: defaultdict[Tensor, list[Node | None]] = defaultdict(list)
        for node in self.nodes:
            for tensor in dict.fromkeys(node.inputs):
                readers[tensor].append(node)
        for tensor in self.outputs:
            readers[tensor].append(None)
        return readers

    def readers_beyond_views(self, tensor: Tensor) -> Iterator[Node | None]:
        """As `readers`, but with each view's readers in its place."""
        for node in self.readers[tensor]:
            if node and isinstance(node.primitive, View):
                yield from self.readers_beyond_views(node.outputs[0])
            else:
                yield node

    def only_reader(self, tensor: Tensor) -> Node | None:
        readers = self.readers[tensor]
        return readers[0] if len(readers) == 1 else None

    def rewrite(self, rule: Rule, inputs: Sequence[Tensor] = (), *, of: type = object) -> "Graph":
        """A new graph in which `rule` may replace each node's outputs, and `inputs` the inputs.

        The rule gets each node whose primitive is `of` that kind, and a function that gives a
        tensor's counterpart in the new graph. What it makes takes the node's names and precision.
        """
        replaced = dict(zip(self.inputs, inputs, strict=False))

        def new(tensor: Tensor) -> Tensor:
            return replaced.get(tensor, tensor)

        for node in self.nodes:
            result = None
            if isinstance(node.primitive, of):
                with in_place_of(node):
                    result = rule(node, new)
            if result is None:
                result = _copy(node, tuple(map(new, node.inputs)))
            if result is not node.outputs:
                outputs = [result] if isinstance(result, Tensor) else result
                replaced.update(zip(node.outputs, outputs, strict=True))
        ends = tuple(map(new, self.inputs)), tuple(map(new, self.outputs))
        # An unchanged graph keeps what it has worked out about itself.
        return self if ends == (self.inputs, self.outputs) else Graph(*ends)

    def mapped_extents(self, change: Callable[[Symbolic], Extent]) -> "Graph":
        """The same computation, with other extents in place of the symbolic ones."""
        new = {x: Tensor(mapped_extents(x.stored_type, change)) for x in self.inputs}
        for node in ancestors(self.outputs, lambda x: x in new or (x.is_constant and x.is_static)):
            primitive = mapped_extents(node.primitive, change)
            inputs = tuple(new.get(x, x) for x in node.inputs)
            with in_place_of(node):
                if isinstance(primitive, View):
                    outputs: Sequence[Tensor] = [view(inputs[0], primitive.index_map)]
                elif isinstance(primitive, Sizes):
                    outputs = [from_extents(primitive.values, primitive.type)]
                else:
                    outputs = with_outputs(Node(primitive, inputs))
            new.update(zip(node.outputs, outputs, strict=True))
        return Graph(*(tuple(new.get(x, x) for x in xs) for xs in (self.inputs, self.outputs)))

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        """Run the graph with NumPy."""
        return list(self.evaluate_in_turn(inputs))

    def evaluate_in_turn(self, inputs: Sequence[Array]) -> Iterator[Array]:
        """Nothing is computed for an output before that is asked for."""
        values, nodes = dict(zip(self.inputs, inputs, strict=True)), iter(self.nodes)

        def value(tensor: Tensor) -> Array:
            return value_of(tensor) if tensor.is_constant else values[tensor]

        for output in self.outputs:
            while not output.is_constant and output not in values:
                node = next(nodes)
                results = node.evaluate([value(tensor) for tensor in node.inputs])
                values.update(zip(node.outputs, results, strict=True))
                for tensor in set(node.inputs):
                    if self.readers[tensor][-1] is node:
                        values.pop(tensor, None)
            yield from as_declared([value(output)], [output])


def _copy(node: Node, inputs: tuple[Tensor, ...]) -> Sequence[Tensor]:
    if isinstance(node.primitive, View) and (
        inputs != node.inputs or surely_equal(inputs[0].extents, node.outputs[0].extents)
    ):
        with in_place_of(node):
            return [view(inputs[0], node.primitive.index_map)]
    if inputs == node.inputs:
        return node.outputs
    return with_outputs(Node(node.primitive, inputs, node.names, node.precision))
