"""Timing sessions, arrays in to arrays out."""

import statistics
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from clarinet.cli.terminal import out

if TYPE_CHECKING:
    from clarinet.session import Session

_WARM_UP_RUNS = 3


def time_runs(sessions: Sequence["Session"], feed: Mapping[str, Any], runs: int) -> list[str]:
    """A summary for each session. They take turns, so that a drift touches all alike."""
    milliseconds: list[list[float]] = [[] for _ in sessions]
    for _ in range(_WARM_UP_RUNS + runs):
        for session, times in zip(sessions, milliseconds, strict=True):
            start = time.perf_counter()
            session.run(None, feed)
            times.append((time.perf_counter() - start) * 1e3)
    return [_summary(times[_WARM_UP_RUNS:]) for times in milliseconds]


def print_setting(session: "Session", feed: Mapping[str, Any]) -> None:
    from clarinet.tools.reports import printable

    out.print(f"device        {session.device.name}")
    for name, array in feed.items():
        out.print(
            f"input         {printable(name)} {array.dtype}{list(array.shape)}", soft_wrap=True
        )


def _summary(times: Sequence[float]) -> str:
    spread = f"{min(times):.3f} to {max(times):.3f} over {len(times)} runs"
    return f"{statistics.median(times):.3f} ms ({spread})"
