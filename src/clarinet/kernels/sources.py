"""OpenCL C from the templates."""

import functools
import hashlib
from collections.abc import Hashable, Sequence
from pathlib import Path

import jinja2

from clarinet.kernels import printing
from clarinet.kernels.profile import Profile

NAME = "KERNEL_NAME"
"""Stands for a kernel's name in its source, until the source has given it one."""


# A template takes about a millisecond, and with variable extents the result is mostly an old one.
@functools.lru_cache(maxsize=2048, typed=True)
def rendered(template: str, profile: Profile, /, **variables: Hashable) -> tuple[str, str]:
    """The kernel's name and its source."""
    source = _indented(_template(template).render(**variables))
    digest = hashlib.sha256((prelude(profile) + source).encode()).hexdigest()
    name = f"{template}_{digest[:16]}"
    return name, source.replace(NAME, name)


def unravel(
    index: str, names: Sequence[str], radices: Sequence[object], steps: Sequence[int] = ()
) -> str:
    """Declare `names` as the digits of `index`; `radices` has the extents of all but the first."""
    lines = []
    for i, name in enumerate(names):
        digit = "".join(f" / {radix}" for radix in reversed(radices[i:]))
        digit += f" % {radices[i - 1]}" if i else ""
        scale = f" * {steps[i]}" if steps and steps[i] > 1 else ""
        # Unsigned, because a signed division has to allow for negative numbers.
        lines.append(f"const int {name} = {'(uint)' if digit else ''}{index}{digit}{scale};")
    return "\n".join(lines)


@functools.cache
def prelude(profile: Profile) -> str:
    """The source that has to precede the kernels of a program."""
    return _template("prelude").render(profile=profile)


def fragment(template: str) -> str:
    """The source of a template that has no variables."""
    return _template(template).render()


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        line_statement_prefix="%",
        finalize=lambda value: value.strip() if isinstance(value, str) else value,
        auto_reload=False,
    )
    environment.globals.update(
        lane=printing.lane,
        numbered=lambda prefix, count, suffix="": [f"{prefix}{i}{suffix}" for i in range(count)],
        operation=printing.operation,
        register_type=printing.register_type,
        unravel=unravel,
        vector=printing.vector,
    )
    return environment


def _template(name: str) -> jinja2.Template:
    return _environment().get_template(f"{name}.cl")


def _indented(source: str) -> str:
    """Lay generated code out by its brackets, for whoever has to read it."""
    lines: list[str] = []
    depth = 0
    for line in map(str.strip, source.splitlines()):
        if line or (lines and lines[-1] and not lines[-1].endswith("{")):
            lines.append(line and "    " * (depth - line.startswith("}")) + line)
        depth += sum(map(line.count, "({")) - sum(map(line.count, ")}"))
    return "\n".join(lines) + "\n"
