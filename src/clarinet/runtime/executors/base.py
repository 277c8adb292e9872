"""What a session needs of an executor."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol

from clarinet.ir.graph import Graph
from clarinet.ir.types import Array
from clarinet.opencl import KernelRefusedError
from clarinet.runtime.arrays import DeviceArray, Value
from clarinet.runtime.overflow import OverflowMonitor
from clarinet.runtime.streams import Recovery, Run


class RunInto(Protocol):
    def __call__(
        self, inputs: Sequence[Value], into: Mapping[int, DeviceArray] = ..., /
    ) -> list[DeviceArray]:
        """`into` has the arrays that some outputs are to be written to, by their positions."""


@dataclass(frozen=True)
class Compiled:
    run: RunInto
    on_host: Mapping[str, str]
    """Why, for each of the model's nodes that runs on the host."""
    monitor: OverflowMonitor | None = None
    """If it stores anything in half."""


class Executor(Protocol):
    def compile(self, graph: Graph, *, variable_extents: bool) -> Compiled: ...

    def download(self, arrays: Sequence[DeviceArray]) -> list[Array]:
        """The values of results that nobody else holds."""

    def run_and_download(self, run: Run, inputs: Sequence[Array]) -> list[Array]: ...

    def submit(
        self, run: Run, inputs: Sequence[Value], *, to_host: bool, recovery: Recovery | None = None
    ) -> Future[list[Any]]:
        """Call `run`, and give its results without waiting for the device."""

    def simplify(self, refusal: KernelRefusedError) -> bool:
        """Compile simpler kernels from now on, unless there are none."""

    def close(self) -> None: ...
