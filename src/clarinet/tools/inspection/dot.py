"""Graphs in Graphviz's language."""

from collections.abc import Iterator, Sequence

from clarinet.ir.graph import Graph
from clarinet.ir.loop import Loop
from clarinet.ir.node import Node
from clarinet.ir.primitives import Fused, View, producer_of
from clarinet.ir.tensor import Tensor
from clarinet.tools.reports import printable

_MOST_NAMES = 8


def as_dot(segments: Sequence[Graph]) -> str:
    lines = ["digraph model {", 'node [shape=box, fontname="sans-serif"];', "edge [fontsize=10];"]
    for number, graph in enumerate(segments):
        lines += _cluster(graph, f"s{number}", f"segment {number}" if len(segments) > 1 else "")
    return "\n".join([*lines, "}", ""])


def _cluster(graph: Graph, prefix: str, title: str) -> Iterator[str]:
    """Constants are left out, and views, which cost nothing, are dashed."""
    yield f"subgraph cluster_{prefix} {{ label={_text(title)};"
    makers: dict[Tensor, str] = {}

    def edges(tensors: Sequence[Tensor], end: str) -> Iterator[str]:
        for x in dict.fromkeys(tensors):
            if x in makers:
                yield f"{makers[x]} -> {end} [label={_text(f'{x.dtype}{list(x.extents)}')}];"

    for index, tensor in enumerate(graph.inputs):
        makers[tensor] = f"{prefix}_in{index}"
        yield f"{makers[tensor]} [shape=ellipse, label={_text(f'input {index}')}];"
    for index, node in enumerate(graph.nodes):
        name = f"{prefix}_{index}"
        style = "dashed" if isinstance(node.primitive, View) else "solid"
        yield f"{name} [style={style}, label={_text(*_lines(node))}];"
        yield from edges(node.inputs, name)
        makers |= dict.fromkeys(node.outputs, name)
        if isinstance(node.primitive, Loop):
            yield from _cluster(node.primitive.body, name, f"body of {node.label}")
    for index, tensor in enumerate(graph.outputs):
        yield f"{prefix}_out{index} [shape=ellipse, label={_text(f'output {index}')}];"
        yield from edges([tensor], f"{prefix}_out{index}")
    yield "}"


def _lines(node: Node) -> list[str]:
    kind = type(producer_of(node.primitive)).__name__
    names, rest = node.names[:_MOST_NAMES], len(node.names) - _MOST_NAMES
    title = f"{kind} + Map" if isinstance(node.primitive, Fused) else kind
    return [title, *names, *([f"and {rest} more"] if rest > 0 else [])]


def _text(*lines: str) -> str:
    """A quoted string. Graphviz would act on backslashes and on HTML's entities in it."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
