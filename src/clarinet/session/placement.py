"""Where each of a model's nodes runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from clarinet.frontends.model import Model, NodeInfo
from clarinet.session.dispatch import Latest
from clarinet.session.interface import Interface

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
    if latest is None:
        return placed(model, None, {})
    return placed(model, latest.compiled.interface, latest.compiled.runnable.on_host)


def placed(
    model: Model, interface: Interface | None, on_host: Mapping[str, str]
) -> list[Placement]:
    compiled = interface.nodes if interface else {}

    def place(node: NodeInfo) -> Placement:
        if interface and node.name not in compiled:
            return Placement(node.name, node.operator, "folded", _FOLDED)
        reason = on_host.get(node.name) if node.name in compiled else node.lacking
        return Placement(node.name, node.operator, "host" if reason else "device", reason)

    return [place(node) for node in model.nodes or [NodeInfo(*pair) for pair in compiled.items()]]
