"""`clarinet run`"""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clarinet.cli.options import JsonOption, ModelArgument, with_session_options
from clarinet.cli.terminal import out, print_table, progress, report
from clarinet.errors import InputError

if TYPE_CHECKING:
    from clarinet.ir.types import Array
    from clarinet.models.pixels import PixelFormat

_MOST_PRINTED = 100


@with_session_options
def run(
    model: ModelArgument,
    bare: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="--input VALUE")] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            "-i",
            metavar="[NAME=]VALUE",
            help="Numbers, an image, or an .npz, .npy, .pb or .wav file; repeat it for several "
            "inputs. Or a folder of images and arrays.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="An .npz; for one output an .npy or an image; or a folder."
        ),
    ] = None,
    mean: Annotated[
        str, typer.Option(help="Subtracted from an image's pixels: one number, or R,G,B.")
    ] = "0",
    std: Annotated[
        str, typer.Option(help="What pixels are then divided by, if the model takes floats.")
    ] = "255",
    bgr: Annotated[bool, typer.Option("--bgr", help="The model's images are BGR.")] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster to run a folder on.")
    ] = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Run a model on files, or on each file of a folder, and save the outputs."""
    from clarinet.models.pixels import PixelFormat

    if bare:
        report("error", f"an input goes after --input, as in --input {shlex.quote(bare[0])}")
        raise typer.Exit(2)
    pixels = PixelFormat.parse(mean, std, bgr)
    match inputs or []:
        case [folder] if Path(folder).is_dir():
            _run_folder(
                model, Path(folder), output, pixels, options | {"scheduler": scheduler}, as_json
            )
        case _ if scheduler:
            raise InputError("--scheduler needs one folder as --input")
        case files:
            _run_once(model, files, output, pixels, options, as_json)


def _run_once(
    model: str,
    inputs: list[str],
    output: Path | None,
    pixels: "PixelFormat",
    options: dict[str, Any],
    as_json: bool,
) -> None:
    from clarinet.cli.inputs import read_inputs
    from clarinet.session.recipes import model_of
    from clarinet.session.session import Session
    from clarinet.tools import files, reports
    from clarinet.tools.outputs import as_arrays

    if output:
        files.check_output_path(output)
    with progress():
        session = Session(model, **options)
        values = session.run(None, read_inputs(inputs, model_of(session), pixels))
    results = as_arrays(session.get_outputs(), values)

    rows = [(name, *_summary(x)) for name, x in results.items()]
    if not as_json:
        texts = ((*row[:3], *("" if x is None else f"{x:.6g}" for x in row[3:])) for row in rows)
        print_table(("output", "type", "shape", "min", "max"), texts)
        for name, x in results.items():
            _print_values(name, x)
    if output:
        files.write_file(output, files.encode_outputs(output.suffix, results, pixels))
    if as_json:
        keys = "name", "dtype", "shape", "min", "max"
        outputs = [dict(zip(keys, row, strict=True)) for row in rows]
        for described, x in zip(outputs, results.values(), strict=True):
            if x.size <= _MOST_PRINTED:
                described["values"] = x.tolist()
        print(reports.as_json({"device": session.device.name, "outputs": outputs}))
    else:
        wrote = f"; wrote {output}" if output else ""
        out.print(f"Ran on {session.device.name}{wrote}", soft_wrap=True)


def _print_values(name: str, x: "Array") -> None:
    """All of a small output, and the highest of a row of scores."""
    import numpy as np

    from clarinet.tools.reports import printable

    if 0 < x.size <= _MOST_PRINTED:
        is_plain = x.dtype.kind == "f" and bool(np.abs(x).max() > 0.01)  # Or else with exponents.
        text = np.array2string(x, out.width, precision=6, suppress_small=is_plain, separator=", ")
        gap = "\n" if "\n" in text else " "
        out.print(f"{printable(name)} ={gap}{text}", soft_wrap=True)
    elif x.size and x.size == max(x.shape) and x.dtype.kind in "iuf":
        row = x.ravel().astype(float)
        highest = ", ".join(f"{row[i]:.6g} at {i}" for i in np.argsort(-row, kind="stable")[:5])
        out.print(f"{printable(name)} has its highest values {highest}", soft_wrap=True)


def _summary(x: "Array") -> tuple[str, list[int], float | None, float | None]:
    """The type, the shape, and the least and the greatest number."""
    if x.dtype.kind == "U":
        return "string", list(x.shape), None, None
    low, high = (float(x.min()), float(x.max())) if x.size else (None, None)
    return x.dtype.name, list(x.shape), low, high


def _run_folder(
    model: str,
    folder: Path,
    output: Path | None,
    pixels: "PixelFormat",
    options: dict[str, Any],
    as_json: bool,
) -> None:
    from clarinet import tools

    named = folder.resolve() if folder.name in ("", "..") else folder
    output = output or Path(f"{named}-results")
    # Dask logs tracebacks of what then reaches the user as one message.
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")
    with progress():
        done = tools.run_folder(model, folder, output, **vars(pixels), **options)
    if as_json:
        print(done.to_json())
    else:
        others = {"were done already": done.already_done, "failed": len(done.failed)}
        others["are neither images nor arrays"] = len(done.ignored)
        notes = "".join(f"; {count} {what}" for what, count in others.items() if count)
        out.print(f"Ran {done.done} files into {output}{notes}", soft_wrap=True)
    raise typer.Exit(bool(done.failed))
