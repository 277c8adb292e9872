"""`clarinet cache`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clarinet.cli.options import (
    DeviceOption,
    InputOption,
    JsonOption,
    ModelArgument,
    ShapeOption,
    with_session_options,
)
from clarinet.cli.terminal import mebibytes, out, progress

if TYPE_CHECKING:
    from clarinet.tools import CacheSummary, CacheTransfer

cache = typer.Typer(help="Show or clear the cache of kernels, or ship a model's part of it.")


@cache.callback(invoke_without_command=True)
def _by_default(context: typer.Context, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        show(as_json)


@cache.command()
def show(as_json: JsonOption = False) -> None:
    """Print where the cache is, and what it holds."""
    from clarinet import tools

    with progress():
        _print_summary(tools.cache_summary(), as_json)


@cache.command()
def clear(
    tuning: Annotated[bool, typer.Option("--tuning", help="Remove tuning results too.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove the built kernels and the stored executables."""
    from clarinet import tools

    with progress():
        _print_summary(tools.clear_cache(tuning=tuning), as_json)


@cache.command()
@with_session_options
def export(
    model: ModelArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default NAME.clcache, here.")
    ] = None,
    inputs: InputOption = None,
    shapes: ShapeOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Write a model's executables, kernels and tuning results to a file, for like devices."""
    from clarinet import tools
    from clarinet.cli.inputs import feed_for

    path = output or Path(f"{Path(model).stem}.clcache")
    with progress():
        done = tools.export_cache(model, path, [feed_for(model, inputs, shapes)], **options)
    _print_transfer(f"Wrote to {path}", done, as_json)


@cache.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="From `clarinet cache export`, and trusted.")],
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Add an exported file to the cache, so that its model starts warm."""
    from clarinet import tools

    with progress():
        done = tools.import_cache(file, device=device)
    _print_transfer("Imported", done, as_json)


def _print_summary(summary: "CacheSummary", as_json: bool) -> None:
    if as_json:
        print(summary.to_json())
        return
    out.print(f"folder   {summary.folder}", soft_wrap=True)
    counts = f"{summary.programs} programs and {summary.executables} executables"
    out.print(f"holds    {counts}, {mebibytes(summary.nbytes)}")
    out.print(f"limit    {mebibytes(summary.limit)}")
    for device, count in summary.tuning_results.items():
        out.print(f"tuning   {count} results for {device}", soft_wrap=True)


def _print_transfer(verb: str, done: "CacheTransfer", as_json: bool) -> None:
    if as_json:
        print(done.to_json())
        return
    counts = f"{done.executables} executables, {done.kernels} kernels"
    counts += f" and {done.tuning_results} tuning results"
    out.print(f"{verb} {counts} for {done.device} with {done.driver}", soft_wrap=True)
