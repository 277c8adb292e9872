"""`clarinet bench`"""

import time

from clarinet.cli.terminal import (
    DeviceOption,
    FallbackOption,
    InputOption,
    ModelArgument,
    PrecisionOption,
    RunsOption,
    ShapeOption,
    TuningFileOption,
    out,
    progress,
)
from clarinet.cli.timing import print_setting, time_runs


def bench(
    model: ModelArgument,
    inputs: InputOption = None,
    shapes: ShapeOption = None,
    runs: RunsOption = 30,
    device: DeviceOption = "auto",
    fallback: FallbackOption = True,
    precision: PrecisionOption = "fp32",
    tuning_file: TuningFileOption = None,
) -> None:
    """Time a model, arrays in to arrays out, on given or seeded inputs."""
    from clarinet.cli.inputs import feed_for
    from clarinet.session import Session

    start = time.perf_counter()
    with progress():
        session = Session(
            model, device=device, fallback=fallback, precision=precision, tuning_file=tuning_file
        )
        feed = feed_for(session.get_inputs(), inputs, shapes)
        session.run(None, feed)
    first = time.perf_counter() - start
    (median,) = time_runs([session], feed, runs)

    print_setting(session, feed)
    out.print(f"first result  {first:.2f} s, with loading and building")
    out.print(f"median        {median}")
