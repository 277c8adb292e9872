"""Where a graph's tensors lie in memory.

Views cost nothing here: their readers get another index map into the same storage. Concatenations
and the graph's outputs mostly cost nothing either, since their producers write straight into them.
In the same way, the operands of a matrix product are computed in the layout that it reads.
"""

from collections.abc import Collection, Iterable

from clarinet.ir.graph import Graph
from clarinet.ir.index_map import Span
from clarinet.ir.loop import Loop
from clarinet.ir.node import Node, ancestors
from clarinet.ir.primitives import Concatenate, Sizes, View
from clarinet.ir.tensor import Tensor, unview
from clarinet.kernels.codegen.operands import Operand
from clarinet.symbolic import is_multiple

# That of the widest load, in bytes.
_ALIGNMENT = 16


class Places:
    """A tensor that nobody has claimed gets a storage of its own when it is first asked for."""

    def __init__(self, graph: Graph, on_host: Collection[Node]) -> None:
        self._graph, self._on_host = graph, on_host
        self._places: dict[Tensor, Operand] = {}
        self._stages: dict[Node, int] = {}
        self.stage = 0
        """The one that is being scheduled."""
        self.in_setup: set[Node] = set()
        """The nodes that need only extents, and so do not run each time."""

    def __getitem__(self, tensor: Tensor) -> Operand:
        if tensor not in self._places:
            self._places[tensor] = (
                Operand.constant(tensor)
                if tensor.is_constant
                else Operand.fresh(tensor.extents, tensor.dtype)
            )
        return self._places[tensor]

    def __setitem__(self, tensor: Tensor, place: Operand) -> None:
        self._places[tensor] = place

    def add_stage(self, stage: int, results: Iterable[Tensor]) -> list[Node]:
        """The nodes that `results` need, and that no earlier stage has."""
        nodes = ancestors(results, self._is_available)
        self._stages |= dict.fromkeys(nodes, stage)
        return nodes

    def _is_available(self, tensor: Tensor) -> bool:
        return tensor.is_constant or tensor in self._places or tensor.node in self._stages

    def claim_all(
        self, pairs: Iterable[tuple[Tensor, Operand]], claimant: Node | None
    ) -> list[tuple[Tensor, Operand]]:
        """Have each tensor computed into its destination, and return the pairs that cannot be."""

        def is_timely(tensor: Tensor) -> bool:
            return tensor.node not in self.in_setup or claimant in self.in_setup

        return [pair for pair in pairs if not (is_timely(pair[0]) and self.claim(*pair))]

    def claim_parts(self, concatenation: Node, given: int = 0) -> list[tuple[Tensor, Operand]]:
        """The same for all but its first parts, which are `given`."""
        assert isinstance(concatenation.primitive, Concatenate)
        given = given or self._overlap(concatenation)
        whole, axis = self[concatenation.outputs[0]], concatenation.primitive.axis
        pairs, start = [], 0
        for x in concatenation.inputs:
            pairs.append((x, _part(whole, axis, Span(x.extents[axis], start))))
            start += x.extents[axis]
        return self.claim_all(pairs[given:], concatenation)

    def _overlap(self, concatenation: Node) -> bool:
        """If its first part is the end of each row of a tensor, place both in longer rows."""
        (whole,), first = concatenation.outputs, concatenation.inputs[0]
        source, index_map = unview(first)
        if source is first or concatenation.primitive != Concatenate(whole.ndim - 1):
            return False
        if whole in self._places or source.ndim != whole.ndim or source.node in self.in_setup:
            return False
        lead = source.extents[-1] - first.extents[-1]
        if not is_multiple(lead * source.dtype.itemsize, _ALIGNMENT):
            return False
        end = _part(Operand.fresh(source.extents, source.dtype), -1, Span(first.extents[-1], lead))
        if index_map != end.index_map:
            return False
        rows = Operand.fresh((*whole.extents[:-1], lead + whole.extents[-1]), whole.dtype)
        if not self.claim(source, _part(rows, -1, Span(source.extents[-1]))):
            return False
        self._places[whole] = _part(rows, -1, Span(whole.extents[-1], lead))
        return True

    def claim(self, tensor: Tensor, destination: Operand, is_shared: bool = False) -> bool:
        """Have `tensor` computed into `destination`, if it can be."""
        node, index_map = tensor.node, destination.index_map
        if node is None or tensor.is_constant or tensor in self._places or index_map.base:
            return False
        # A later stage's memory has no size yet, and its guards may still fail.
        if self._stages[node] != self.stage or isinstance(node.primitive, Sizes):
            return False
        is_shared = is_shared or len(self._graph.readers[tensor]) > 1
        if isinstance(node.primitive, View):
            (source,) = node.inputs
            undo = node.primitive.index_map.inverse(source.extents)
            return undo is not None and self.claim(source, destination.through(undo), is_shared)
        if node in self._on_host:
            if not destination.is_whole or destination.storage.window:
                return False
        elif isinstance(node.primitive, Loop):
            return False
        if is_shared and tensor.ndim and not index_map.is_contiguous(-1):
            return False  # Its other readers would lose more than the copy costs.
        self._places[tensor] = destination
        return True


def _part(whole: Operand, axis: int, span: Span) -> Operand:
    spans = [Span(extent) for extent in whole.shape]
    spans[axis] = span
    return whole.sliced(spans)
