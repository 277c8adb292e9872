"""`clarinet exec`"""

import os
import shutil
import signal
import sys
import sysconfig
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from clarinet.cli.options import with_session_options
from clarinet.cli.terminal import report
from clarinet.compat.routing import Routing
from clarinet.errors import InputError

# Whatever follows the program is the program's own.
SETTINGS = {"allow_interspersed_args": False}


@with_session_options
def execute(
    context: typer.Context,
    program: Annotated[
        list[str],
        typer.Argument(help="A script, an installed command or a module, and its arguments."),
    ],
    is_module: Annotated[bool, typer.Option("-m", help="The program is a module.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Move only the models that match. Repeat it for more."
        ),
    ] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Leave the models that match on their own engine."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on a model that Clarinet cannot run.")
    ] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Do not say where each model runs.")
    ] = False,
    tuning: Annotated[
        Literal["none", "rapid", "normal", "exhaustive"],
        typer.Option(help="Tune the kernels that have no stored result."),
    ] = "none",
    specialize: Annotated[
        bool, typer.Option("--specialize", help="Build kernels for each set of input shapes.")
    ] = False,
    **options: Any,
) -> None:
    """Run a Python program whose ONNX Runtime, LiteRT and pyarmnn calls go to Clarinet."""
    options |= {"tuning": tuning, "specialize": specialize}
    given = {name: value for name, value in options.items() if _is_given(context, name)}
    routing = Routing.of(only or (), skip or (), strict, quiet, given)
    name, *arguments = program
    command = [sys.executable, "-m", name] if is_module else _command(name)
    # The program takes this process's place, so its status and its signals need no passing on.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python has it ignored, which is inherited.
    try:
        os.execve(command[0], [*command, *arguments], os.environ | routing.environment())
    except OSError as error:
        raise InputError(f"cannot run {name}: {error.strerror}") from None


def _is_given(context: typer.Context, option: str) -> bool:
    """Even with its default value, it then overrules the program."""
    source = context.get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"


def _command(name: str) -> list[str]:
    """Commands of Clarinet's own environment go first, since it need not be on the PATH."""
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    path, installed = Path(name), shutil.which(name, path=folders)
    is_script = path.is_file() and (path.suffix in (".py", ".pyz") or not os.access(path, os.X_OK))
    if is_script or (not installed and (path / "__main__.py").is_file()):
        return [sys.executable, "--", name]
    if not installed and not path.is_file():
        raise InputError(f"there is no script or command {name!r}; for a module, use -m")
    installed = installed or str(path.absolute())
    match _interpreter(installed):
        case [python, *flags] if Path(python).name.startswith("python"):
            # These would hide PYTHONPATH, by which Clarinet comes in. pipx writes the first.
            return [python, *(x for x in flags if x not in ("-E", "-I")), installed]
        case [] if not Path(installed).name.startswith("python"):
            report("note", f"{name} is not Python, so only Python programs that it starts move")
    return [installed]


def _interpreter(path: str) -> list[str]:
    """The words after a script's `#!`."""
    try:
        with Path(path).open("rb") as file:
            line = file.readline(4096)
    except OSError:
        return []
    return os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
