"""`clarinet bench`"""

import time
from typing import Any

from clarinet.cli.options import (
    InputOption,
    ModelArgument,
    RunsOption,
    ShapeOption,
    with_session_options,
)
from clarinet.cli.terminal import out, progress
from clarinet.cli.timing import print_setting, time_runs


@with_session_options
def bench(
    model: ModelArgument,
    inputs: InputOption = None,
    shapes: ShapeOption = None,
    runs: RunsOption = 30,
    **options: Any,
) -> None:
    """Time a model, arrays in to arrays out, on given or seeded inputs."""
    from clarinet.cli.inputs import feed_for
    from clarinet.session import Session

    start = time.perf_counter()
    with progress():
        session = Session(model, **options)
        feed = feed_for(session, inputs, shapes)
        session.run(None, feed)
    first = time.perf_counter() - start
    (median,) = time_runs([session], feed, runs)

    print_setting(session, feed)
    out.print(f"first result  {first:.2f} s, with loading and building")
    out.print(f"median        {median}")
