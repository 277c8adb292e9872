"""Where each of a model's nodes runs."""

from dataclasses import dataclass
from typing import Literal

from clarinet.frontends.model import Model, NodeInfo
from clarinet.session.dispatch import Latest

_FOLDED = "it is constant or arithmetic on a shape, a neighbour does its work, or it is not needed"


@dataclass(frozen=True)
class Placement:
    """Where a node of the model runs, and if that is not the device, why."""

    node: str
    operator: str
    where: Literal["device", "host", "folded"]
    reason: str | None = None


def placement(model: Model, latest: Latest | None) -> list[Placement]:
    """Before anything is compiled, a node is judged by its operator alone."""
    compiled = latest.compiled.interface.nodes if latest else {}
    on_host = latest.compiled.runnable.on_host if latest else {}

    def place(node: NodeInfo) -> Placement:
        if latest and node.name not in compiled:
            return Placement(node.name, node.operator, "folded", _FOLDED)
        reason = on_host.get(node.name) if node.name in compiled else node.lacking
        return Placement(node.name, node.operator, "host" if reason else "device", reason)

    return [place(node) for node in model.nodes or [NodeInfo(*pair) for pair in compiled.items()]]
