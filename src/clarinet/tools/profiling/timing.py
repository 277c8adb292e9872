"""Where a run's time goes, by the device's own clock."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clarinet import nn
from clarinet.errors import InputError
from clarinet.ir.tensor import Tensor
from clarinet.runtime.device import choose_device
from clarinet.runtime.profiler import Timed
from clarinet.session.options import Options
from clarinet.session.recipes import AnyModel
from clarinet.tools.profiling.page import Ceilings, KernelTime, as_page
from clarinet.tools.recording import Feed, Record, Recording, kernel_kind
from clarinet.tools.reports import Report

# Enough to fill the device, and more than its caches hold.
_SIDE_OF_A_PRODUCT = {"cpu": 768, "gpu": 2048}
_STREAMED_FLOATS = 1 << 24


@dataclass(frozen=True)
class Profile(Report):
    device: str
    precision: str
    microseconds: float
    """The kernels' sum, without the gaps between them."""
    kernels: list[KernelTime]
    _options: Options = field(repr=False)

    def to_trace(self) -> str:
        """For Perfetto and Chrome's trace viewer."""
        track = {"pid": 1, "tid": 1}
        events = [{"ph": "M", "name": "process_name", "args": {"name": self.device}, **track}]
        for x in self.kernels:
            details = {"kernel": x.kernel, "nodes": x.nodes, "GFLOP/s": x.gflops, "GB/s": x.gbps}
            span = {"ph": "X", "ts": x.start, "dur": x.microseconds, **track}
            events.append({"name": x.label, "cat": x.kernel, "args": details, **span})
        return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"})

    def to_html(self, title: str = "Profile") -> str:
        """A page that needs nothing else. Its roofline takes some seconds to measure."""
        return as_page(title, self.device, self.precision, self.kernels, _ceilings(self._options))


def profile(
    model: AnyModel, feed: Feed | None = None, *, runs: int = 11, **options: Any
) -> Profile:
    """Times `runs` runs after a first, and gives the one with the median time."""
    if runs < 1:
        raise InputError(f"runs has to be at least 1, not {runs}")
    recording = Recording(model, options)
    recording.run(feed)
    timed = sorted(
        (recording.run(feed) for _ in range(runs)), key=lambda x: _nanoseconds(x.launches)
    )
    run, chosen = timed[runs // 2], recording.options
    total, kernels = _nanoseconds(run.launches) / 1e3, list(_kernel_times(run))
    return Profile(recording.device.name, chosen.precision, total, kernels, chosen)


def _nanoseconds(launches: Sequence[Timed]) -> int:
    return sum(x.end - x.start for x in launches)


def _kernel_times(record: Record) -> Iterator[KernelTime]:
    """The kernels of one unit share its rates."""
    run, value = record.launches, record.described()
    for cost, group in itertools.groupby(run, lambda x: x.step.cost):
        assert cost is not None
        unit = list(group)
        rounds = len(unit) / len({id(x.step) for x in unit})  # A loop may have just this unit.
        gflops, gbps = (value(n) * rounds / max(_nanoseconds(unit), 1) for n in cost[1:])
        for step, start, end in unit:
            names = list(dict.fromkeys(step.node_names))
            times = (start - run[0].start) / 1e3, (end - start) / 1e3
            yield KernelTime(kernel_kind(step.kernel), names, *times, gflops, gbps)


def _ceilings(options: Options) -> Ceilings:
    """What Clarinet's own kernels reach on a large product, and on a map of a long array."""
    kind = choose_device(options.device).kind
    square = np.ones((_SIDE_OF_A_PRODUCT.get(kind, 1024),) * 2, np.float32)

    def both(x: Tensor, stream: Tensor) -> list[Tensor]:
        return [nn.matmul(x, square), stream + 1]

    feed = {"x": square, "stream": np.ones(_STREAMED_FLOATS, np.float32)}
    kernels = profile(
        both, feed, runs=3, device=options.device, precision=options.precision, specialize=True
    ).kernels
    return Ceilings(max(x.gflops for x in kernels), kernels[-1].gbps)
