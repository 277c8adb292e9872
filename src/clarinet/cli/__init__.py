"""The `clarinet` command. Each subcommand imports what it needs, so that `--help` is instant."""

import sys
import warnings
from typing import Annotated

import typer

import clarinet
from clarinet.cli.bench import bench
from clarinet.cli.cache import cache
from clarinet.cli.classify import classify
from clarinet.cli.compare import compare
from clarinet.cli.detect import detect
from clarinet.cli.devices import devices
from clarinet.cli.exec import SETTINGS, execute
from clarinet.cli.inspect import inspect
from clarinet.cli.profile import profile
from clarinet.cli.run import run
from clarinet.cli.terminal import escape_what_cannot_be_encoded, report
from clarinet.cli.tune import tune

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _command in (classify, detect, devices, run, bench, tune, inspect, profile, compare):
    app.command()(_command)
app.command("exec", context_settings=SETTINGS)(execute)
app.add_typer(cache, name="cache")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(clarinet.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Run neural networks on any OpenCL device."""


def main() -> None:
    escape_what_cannot_be_encoded()
    warnings.showwarning = lambda message, *_, **__: report("warning", message)
    try:
        app()
    except clarinet.Error as error:
        report("error", error)
        sys.exit(1)
