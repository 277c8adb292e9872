"""What a session needs of an executor."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

from clarinet.ir.types import Array
from clarinet.opencl import KernelRefusedError
from clarinet.runtime.arrays import Value
from clarinet.runtime.fallback import FallbackPolicy
from clarinet.runtime.guards import GuardedGraph, Stage
from clarinet.runtime.loaded import Outcome, Targets
from clarinet.runtime.streams import Run
from clarinet.symbolic.environment import Specialization


class Runnable(Protocol):
    """A compiled trace."""

    @property
    def stages(self) -> Sequence[Stage]: ...

    @property
    def on_host(self) -> Mapping[str, str]:
        """Why, for each of the model's nodes that runs on the host."""

    def reserve(self, sizes: list[int]) -> None:
        """Find memory for a run with these sizes now."""

    def output_types(self, binding: Any) -> list[tuple[tuple[int, ...], Any]]:
        """Each output's shape and type, given the binding of the last stage."""

    def run(
        self, inputs: Sequence[Value], sizes: list[int], targets: Targets | None = None
    ) -> Outcome | None:
        """None if a guard fails.

        What it reads is added to `sizes`. A value that is there already is not read again, so that
        what has been decided stands when the run goes on with another trace.
        """

    def repeat(self, inputs: Sequence[Array], sizes: list[int]) -> list[Array] | None:
        """A shorter way between host arrays, for the sizes of its last run. None if it has none."""


class Executor(Protocol):
    @property
    def specialization(self) -> Specialization: ...

    @property
    def policy(self) -> FallbackPolicy: ...

    def compile(self, traced: GuardedGraph) -> Runnable: ...

    def run_and_download(self, run: Run, inputs: Sequence[Array]) -> list[Array]: ...

    def submit(self, run: Run, inputs: Sequence[Value], *, to_host: bool) -> Future[list[Any]]:
        """Call `run`, and give its results without waiting for the device."""

    def simplify(self, refusal: KernelRefusedError) -> bool:
        """Compile simpler kernels from now on, unless there are none."""

    def close(self) -> None: ...
