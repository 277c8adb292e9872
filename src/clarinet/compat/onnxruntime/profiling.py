"""A session's profile, as the events that ONNX Runtime writes."""

import json
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from clarinet.compat.runner import Runner

_MOST_EVENTS = 1_000_000


class Profiler:
    """It times every run. The kernels are timed at the end, on the inputs of the latest."""

    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.start_ns % 10**9}.json"
        self._events: list[dict[str, Any]] = []
        self._feed: dict[str, Any] | None = None

    @contextmanager
    def timing(self, name: str, feed: Mapping[str, Any] | None = None) -> Iterator[None]:
        start = time.time_ns()
        yield
        if len(self._events) < _MOST_EVENTS:
            self._add(
                "Session", name, (start - self.start_ns) / 1e3, (time.time_ns() - start) / 1e3
            )
        if feed is not None:
            self._feed = {name: np.array(x) for name, x in feed.items()}

    def write(self, runner: Runner, provider: str) -> str:
        """Gives the file's name."""
        profile = None if self._feed is None else runner.profile(self._feed)
        operators, start = {x.name: x.operator for x in runner.model.nodes}, self._events[-1]["ts"]
        for x in profile.kernels if profile else ():
            name = x.nodes[0] if x.nodes else x.kernel
            details = {"op_name": operators.get(name, x.kernel), "provider": provider}
            details |= {"kernel": x.kernel, "nodes": ", ".join(x.nodes)}
            self._add("Node", f"{name}_kernel_time", start + x.start, x.microseconds, **details)
        Path(self._path).write_text(json.dumps(self._events, indent=1))
        return self._path

    def _add(self, category: str, name: str, start: float, length: float, **details: str) -> None:
        """Times are in microseconds."""
        place = {"cat": category, "pid": os.getpid(), "tid": threading.get_native_id()}
        span = {"dur": round(length), "ts": round(start), "ph": "X"}
        self._events.append({**place, **span, "name": name, "args": details})
