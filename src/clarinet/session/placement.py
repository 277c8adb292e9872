"""Where each of a model's nodes runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from clarinet.frontends.model import Model, NodeInfo
from clarinet.session.segments import LastSegment, Segment

_FOLDED = "it is constant or arithmetic on a shape, a neighbour does its work, or it is not needed"


@dataclass(frozen=True)
class Placement:
    """Where a node of the model runs, and if that is not the device, why."""

    node: str
    operator: str
    where: Literal["device", "host", "folded"]
    reason: str | None = None


def placement(model: Model, segments: Sequence[Segment | LastSegment]) -> list[Placement]:
    """A node that lies beyond the compiled `segments` is judged by its operator alone."""
    works = [segment.work for segment in segments if segment.work]
    compiled = {name: primitive for work in works for name, primitive in work.nodes.items()}
    on_host = {name: why for work in works for name, why in work.compiled.on_host.items()}
    is_complete = bool(segments) and isinstance(segments[-1], LastSegment)

    def place(node: NodeInfo) -> Placement:
        if is_complete and node.name not in compiled:
            return Placement(node.name, node.operator, "folded", _FOLDED)
        reason = on_host.get(node.name) if node.name in compiled else node.lacking
        return Placement(node.name, node.operator, "host" if reason else "device", reason)

    return [place(node) for node in model.nodes or [NodeInfo(*pair) for pair in compiled.items()]]
