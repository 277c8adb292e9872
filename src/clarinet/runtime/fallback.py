"""Whether nodes may run on the host, and telling the user of those that do."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from clarinet.errors import FallbackWarning, UnsupportedError, warn

if TYPE_CHECKING:
    from clarinet.ir.node import Node


class FallbackPolicy:
    """Nothing falls back silently: each node gets one warning, or all get one error."""

    def __init__(self, allowed: bool, lacking: Iterable[tuple[str, str]] = ()) -> None:
        """`lacking` has the nodes that are known to need the host, and why, for that error."""
        self._allowed = allowed
        self._lacking = [f"node {name!r}: {why}" for name, why in lacking]
        self._warned: set[str] = set()

    @property
    def has_warned(self) -> bool:
        return bool(self._warned)

    def admit(self, reasons: dict["Node", str]) -> None:
        lines = list(dict.fromkeys(f"node {node.label}: {why}" for node, why in reasons.items()))
        if lines and not self._allowed:
            listed = "".join(f"\n  {line}" for line in dict.fromkeys(lines + self._lacking))
            raise UnsupportedError(
                f"the device cannot run these nodes, and fallback to the host is off:{listed}"
            )
        for line in lines:
            if line not in self._warned:
                self._warned.add(line)
                warn(f"{line}; it runs on the host", FallbackWarning)
