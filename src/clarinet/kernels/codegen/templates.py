"""Jinja's settings, and compiling the templates as the package is built, which saves a cold start.

The package's build runs this file by itself, so it imports nothing of Clarinet's.
"""

import hashlib
import shutil
from pathlib import Path

import jinja2

FOLDER = Path(__file__).parents[1]
PRECOMPILED = FOLDER / "precompiled"


def new_environment(cache: jinja2.BytecodeCache | None = None) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        undefined=jinja2.StrictUndefined,
        line_statement_prefix="%",
        keep_trailing_newline=True,
        finalize=lambda value: value.strip() if isinstance(value, str) else value,
        bytecode_cache=cache,
        auto_reload=False,
        optimized=False,  # That takes longer than it saves.
    )


def precompiled_path(name: str, source: str) -> Path:
    """A template that is edited, or another version of Jinja, finds no such file."""
    digest = hashlib.sha256(repr((jinja2.__version__, name, source)).encode()).hexdigest()
    return PRECOMPILED / f"{Path(name).stem}_{digest[:16]}.py"


def precompile() -> None:
    """To Python's source, of which an installer makes bytecode as it does of any module."""
    environment = new_environment()
    shutil.rmtree(PRECOMPILED, ignore_errors=True)
    PRECOMPILED.mkdir()
    for name in environment.list_templates(["cl"]):
        source = (FOLDER / name).read_text("utf-8")
        code = environment.compile(source, name, name, raw=True)
        precompiled_path(name, source).write_text(code, "utf-8")


if __name__ == "__main__":
    precompile()
