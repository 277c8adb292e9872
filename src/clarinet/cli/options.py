"""The options that commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

ModelArgument = Annotated[
    str,
    typer.Argument(
        help="An ONNX, TFLite or Arm NN file, or hf://owner/repository[@revision]/file."
    ),
]
DeviceOption = Annotated[
    str, typer.Option(help="auto, gpu, cpu, reference, an index, or part of a device's name.")
]
FallbackOption = Annotated[
    bool, typer.Option(help="Run on the host, with a warning, what the device cannot run.")
]
InputOption = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        "-i",
        metavar="[NAME=]VALUE",
        help="Numbers, an image, or an .npz, .npy, .pb or .wav file. Repeat it for several inputs.",
    ),
]
ShapeOption = Annotated[
    list[str] | None,
    typer.Option("--shape", metavar="[NAME=]1,3,224,224", help="The shape of a seeded input."),
]
RunsOption = Annotated[int, typer.Option(min=1, help="How many runs to time.")]
PrecisionOption = Annotated[
    Literal["fp32", "tf32", "fp16"],
    typer.Option(help="tf32 allows tensor cores on float32; fp16 stores in half."),
]
TuningFileOption = Annotated[
    Path | None, typer.Option(help="Results of `clarinet tune` to use, instead of the cache's.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_OF_A_SESSION = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=option)
    for name, option, default in (
        ("device", DeviceOption, "auto"),
        ("fallback", FallbackOption, True),
        ("precision", PrecisionOption, "fp32"),
        ("tuning_file", TuningFileOption, None),
    )
]


def with_session_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offers the keywords of `Session`, which the command takes as its last, ``**options``."""
    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    command.__signature__ = signature.replace(parameters=[*own, *_OF_A_SESSION])  # type: ignore[attr-defined]
    return command
