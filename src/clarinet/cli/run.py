"""`clarinet run`"""

from pathlib import Path
from typing import Annotated

import typer

from clarinet.cli.terminal import (
    DeviceOption,
    FallbackOption,
    InputOption,
    ModelArgument,
    PrecisionOption,
    TuningFileOption,
    out,
    progress,
    table,
)


def run(
    model: ModelArgument,
    inputs: InputOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="An .npz, or for one output an .npy or an image."),
    ] = None,
    mean: Annotated[
        str, typer.Option(help="Subtracted from an image's pixels: one number, or R,G,B.")
    ] = "0",
    std: Annotated[
        str, typer.Option(help="What pixels are then divided by, if the model takes floats.")
    ] = "255",
    bgr: Annotated[bool, typer.Option("--bgr", help="The model's images are BGR.")] = False,
    device: DeviceOption = "auto",
    fallback: FallbackOption = True,
    precision: PrecisionOption = "fp32",
    tuning_file: TuningFileOption = None,
) -> None:
    """Run a model on files, print a summary of its outputs, and save them."""
    from clarinet.cli import files
    from clarinet.cli.pixels import PixelFormat
    from clarinet.session import Session

    pixels = PixelFormat.parse(mean, std, bgr)
    if output:
        files.check_output_path(output)
    with progress():
        session = Session(
            model, device=device, fallback=fallback, precision=precision, tuning_file=tuning_file
        )
        arrays = session.run(None, files.read_inputs(inputs or [], session.get_inputs(), pixels))
    results = {info.name: x for info, x in zip(session.get_outputs(), arrays, strict=True)}

    summary = table("output", "type", "shape", "min", "max")
    for name, x in results.items():
        extremes = [f"{float(pick()):.6g}" if x.size else "" for pick in (x.min, x.max)]
        summary.add_row(name, str(x.dtype), str(list(x.shape)), *extremes)
    out.print(summary)
    if output:
        files.write_outputs(output, results, pixels)
    out.print(
        f"Ran on {session.device.name}" + (f"; wrote {output}" if output else ""), soft_wrap=True
    )
