"""`clarinet tune`"""

import functools
import tempfile
from pathlib import Path
from typing import Annotated, Literal

import typer

from clarinet.cli.options import (
    DeviceOption,
    FallbackOption,
    InputOption,
    ModelArgument,
    PrecisionOption,
    RunsOption,
    ShapeOption,
)
from clarinet.cli.terminal import out, progress
from clarinet.cli.timing import print_setting, time_runs
from clarinet.errors import InputError


def tune(
    model: ModelArgument,
    level: Annotated[
        Literal["rapid", "normal", "exhaustive"], typer.Option(help="How many candidates to try.")
    ] = "normal",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A tuning file to add to, instead of the cache's."),
    ] = None,
    inputs: InputOption = None,
    shapes: ShapeOption = None,
    runs: RunsOption = 30,
    device: DeviceOption = "auto",
    fallback: FallbackOption = True,
    precision: PrecisionOption = "fp32",
) -> None:
    """Find the fastest kernels for a model on a device, and store them for later runs."""
    from clarinet.cli.inputs import feed_for
    from clarinet.runtime.device import choose_device
    from clarinet.runtime.tuning import TuningFile, cached_file
    from clarinet.session import Session

    with progress(), tempfile.TemporaryDirectory() as folder:
        target = choose_device(device)
        if target.kind == "reference":
            raise InputError("the reference device has no kernels to tune")
        load = functools.partial(
            Session, model, device=target, fallback=fallback, precision=precision
        )
        # By the rules alone, whatever has been stored. It goes first, to meet any mistake early.
        no_results = Path(folder, "tuning.json")
        TuningFile(no_results, target.name, "").add({})
        untuned = load(tuning_file=no_results)
        feed = feed_for(untuned, inputs, shapes)
        untuned.run(None, feed)

        # Named even if it is the cache's, so that failing to store the results is an error.
        path = output or cached_file()
        tuned = load(tuning=level, tuning_file=path)
        tuned.run(None, feed)
    before, after = time_runs([untuned, tuned], feed, runs)

    print_setting(tuned, feed)
    out.print(f"before        {before}")
    out.print(f"after         {after}")
    out.print(f"stored in     {path}", soft_wrap=True)
