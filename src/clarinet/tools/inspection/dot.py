"""Graphs in Graphviz's language."""

from collections.abc import Callable, Iterable, Iterator

from clarinet.runtime.executable import Edge, GraphOutline, NodeOutline, Number
from clarinet.tools.reports import printable

_MOST_NAMES = 8


def as_dot(graph: GraphOutline, value: Callable[[Number], int]) -> str:
    lines = ["digraph model {", 'node [shape=box, fontname="sans-serif"];', "edge [fontsize=10];"]
    return "\n".join([*lines, *_cluster(graph, value, "s0", ""), "}", ""])


def _cluster(
    graph: GraphOutline, value: Callable[[Number], int], prefix: str, title: str
) -> Iterator[str]:
    """Constants are left out, and views, which cost nothing, are dashed."""
    yield f"subgraph cluster_{prefix} {{ label={_text(title)};"
    makers = [f"{prefix}_in{index}" for index in range(graph.inputs)]

    def edges(found: Iterable[Edge | None], end: str) -> Iterator[str]:
        for maker, dtype, shape in filter(None, found):
            yield f"{makers[maker]} -> {end} [label={_text(f'{dtype}{list(map(value, shape))}')}];"

    for index, name in enumerate(makers):
        yield f"{name} [shape=ellipse, label={_text(f'input {index}')}];"
    for index, node in enumerate(graph.nodes):
        makers.append(name := f"{prefix}_{index}")
        style = "dashed" if node.primitive == "View" else "solid"
        yield f"{name} [style={style}, label={_text(*_lines(node))}];"
        yield from edges(node.edges, name)
        if node.body:
            label = ", ".join(map(repr, node.names)) or node.primitive
            yield from _cluster(node.body, value, name, f"body of {label}")
    for index, edge in enumerate(graph.outputs):
        yield f"{prefix}_out{index} [shape=ellipse, label={_text(f'output {index}')}];"
        yield from edges([edge], f"{prefix}_out{index}")
    yield "}"


def _lines(node: NodeOutline) -> list[str]:
    names, rest = node.names[:_MOST_NAMES], len(node.names) - _MOST_NAMES
    return [node.primitive, *names, *([f"and {rest} more"] if rest > 0 else [])]


def _text(*lines: str) -> str:
    """A quoted string. Graphviz would act on backslashes and on HTML's entities in it."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
