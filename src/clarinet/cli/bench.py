"""`clarinet bench`"""

import statistics
import time
from typing import Annotated

import typer

from clarinet.cli.terminal import (
    DeviceOption,
    FallbackOption,
    InputOption,
    ModelArgument,
    out,
    progress,
)

_WARM_UP_RUNS = 3


def bench(
    model: ModelArgument,
    inputs: InputOption = None,
    shapes: Annotated[
        list[str] | None,
        typer.Option("--shape", metavar="[NAME=]1,3,224,224", help="The shape of a seeded input."),
    ] = None,
    runs: Annotated[int, typer.Option(min=1, help="How many runs to time.")] = 30,
    device: DeviceOption = "auto",
    fallback: FallbackOption = True,
) -> None:
    """Time a model, arrays in to arrays out, on given or seeded inputs."""
    from clarinet.cli.files import read_inputs
    from clarinet.cli.pixels import PixelFormat
    from clarinet.cli.seeded import seeded_inputs
    from clarinet.session import Session

    start = time.perf_counter()
    with progress():
        session = Session(model, device=device, fallback=fallback)
        declared = session.get_inputs()
        feed = seeded_inputs(
            declared, shapes or [], read_inputs(inputs or [], declared, PixelFormat())
        )
        session.run(None, feed)
    first = time.perf_counter() - start

    times = []
    for _ in range(_WARM_UP_RUNS + runs):
        start = time.perf_counter()
        session.run(None, feed)
        times.append((time.perf_counter() - start) * 1e3)
    times = times[_WARM_UP_RUNS:]

    out.print(f"device        {session.device.name}")
    for name, array in feed.items():
        out.print(f"input         {name} {array.dtype}{list(array.shape)}", soft_wrap=True)
    out.print(f"first result  {first:.2f} s, with loading and building")
    out.print(
        f"median        {statistics.median(times):.3f} ms "
        f"({min(times):.3f} to {max(times):.3f} over {runs} runs)"
    )
