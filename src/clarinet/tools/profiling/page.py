"""A profile as one HTML page, with a timeline and a roofline plot in SVG."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jinja2

from clarinet.tools.reports import briefly, printable


@dataclass(frozen=True)
class KernelTime:
    kernel: str
    nodes: list[str]
    start: float
    """Microseconds since the first kernel's."""
    microseconds: float
    gflops: float
    gbps: float

    @property
    def label(self) -> str:
        return briefly(*self.nodes) or self.kernel


class Ceilings(NamedTuple):
    gflops: float
    gbps: float


class _Decades:
    """A logarithmic axis that spans some values, from 0 to 1."""

    def __init__(self, values: Sequence[float]) -> None:
        self._low = math.floor(math.log10(min(values)))
        self._high = math.floor(math.log10(max(values))) + 1
        self.ticks = [10.0**power for power in range(self._low, self._high + 1)]

    def __call__(self, value: float) -> float:
        return (math.log10(value) - self._low) / (self._high - self._low)


def as_page(
    title: str, device: str, precision: str, kernels: Sequence[KernelTime], roof: Ceilings
) -> str:
    by_kind: Counter[str] = Counter()
    for kernel in kernels:
        by_kind[kernel.kernel] += round(kernel.microseconds * 1e3)
    points = [x for x in kernels if x.gflops and x.gbps]
    ridge = roof.gflops / roof.gbps
    across = _Decades([ridge, *(x.gflops / x.gbps for x in points)])
    roof_start = roof.gbps * across.ticks[0]
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return pages.get_template("page.html").render(
        title=printable(title),
        device=device,
        precision=precision,
        kernels=kernels,
        total=sum(x.microseconds for x in kernels) or 1,
        span=max((x.start + x.microseconds for x in kernels), default=0) or 1,
        kinds={kind: nanoseconds / 1e3 for kind, nanoseconds in by_kind.most_common()},
        points=points,
        roof=roof,
        ridge=ridge,
        roof_start=roof_start,
        across=across,
        up=_Decades([roof_start, roof.gflops, *(x.gflops for x in points)]),
    )
