"""OpenCL C from the templates."""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Hashable, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NamedTuple

import jinja2
from jinja2.bccache import Bucket

from clarinet.cache import cache_directory, read_checked, with_digest, write_rebuildable
from clarinet.ir.primitives.reduction import neutral_element
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.signature import Signature, looped
from clarinet.kernels.codegen.templates import new_environment, precompiled_path
from clarinet.kernels.targets.profile import Profile

NAME = "KERNEL_NAME"
"""Stands for a kernel's name in its source, until the source has given it one."""
_SIGNATURE = "KERNEL_SIGNATURE"


class Kernel(NamedTuple):
    name: str
    source: str
    routine: str | None
    """The part of the source that is its routine, if it is written as one."""


# A template takes about a millisecond, and layers that are alike come to the same result.
@functools.lru_cache(maxsize=2048, typed=True)
def rendered_kernel(template: str, /, **variables: Hashable) -> str:
    """Its text, which still lacks its signature."""
    return _template(template).render(signature=_SIGNATURE, **variables)


@functools.lru_cache(maxsize=2048)
def finished_kernel(template: str, text: str, profile: Profile, signature: Signature) -> Kernel:
    text = text.replace(_SIGNATURE, signature.of_body(NAME))
    if not signature.is_routine:
        return Kernel(*_named(template, text, profile), None)
    name, source = _named(template, looped(text), profile)
    return Kernel(name, f"{source}\n{_indented(signature.calling_kernel(name))}", source)


def rendered(template: str, profile: Profile | None, /, **variables: Hashable) -> tuple[str, str]:
    """The kernel's name and its source. Without a profile, it must need nothing of a prelude."""
    return _named(template, _template(template).render(**variables), profile)


def _named(template: str, text: str, profile: Profile | None) -> tuple[str, str]:
    source = _indented(text)
    digest = hashlib.sha256(((prelude(profile) if profile else "") + source).encode()).hexdigest()
    name = f"{kernel_kind(template)}_{digest[:16]}"
    return name, source.replace(NAME, name)


def kernel_kind(template: str) -> str:
    """What its kernels' names start with. A template goes by its path within `kernels`."""
    return template.rpartition("/")[2].removesuffix(".cl")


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
    return _template("codegen/prelude.cl").render(profile=profile)


def fragment(template: str) -> str:
    """The source of a template that has no variables."""
    return _template(template).render()


class _CompiledTemplates(jinja2.BytecodeCache):
    """Those that came with the package, or else those in the cache, which Jinja checks."""

    def get_bucket(
        self, environment: jinja2.Environment, name: str, filename: str | None, source: str
    ) -> Bucket:
        bucket = super().get_bucket(environment, name, filename, source)
        with contextlib.suppress(OSError):
            loader = SourceFileLoader(name, str(precompiled_path(name, source)))
            bucket.code = loader.get_code(name)
        return bucket

    def load_bytecode(self, bucket: Bucket) -> None:
        if content := read_checked(self._path(bucket)):
            bucket.bytecode_from_string(content)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            write_rebuildable(self._path(bucket), with_digest(bucket.bytecode_to_string()))

    def _path(self, bucket: Bucket) -> Path:
        return cache_directory() / "templates-v1" / f"{bucket.key}-{sys.implementation.cache_tag}"


@functools.cache
def environment() -> jinja2.Environment:
    result = new_environment(_CompiledTemplates())
    result.globals.update(
        combination=printing.combination,
        gathered_words=printing.gathered_words,
        lane=printing.lane,
        lanes=printing.lanes,
        numbered=lambda prefix, count, suffix="": [f"{prefix}{i}{suffix}" for i in range(count)],
        neutral_of=lambda kind, dtype: printing.number(neutral_element(kind, dtype), dtype),
        operation=printing.operation,
        register_type=printing.register_type,
        unravel=unravel,
        vector=printing.vector,
    )
    return result


def _template(name: str) -> jinja2.Template:
    return environment().get_template(name)


def _indented(source: str) -> str:
    """Lay generated code out by its braces, for whoever has to read it."""
    lines, depth = [""], 0
    for line in map(str.strip, source.splitlines()):
        if line:
            depth -= line[0] == "}"
            lines.append("    " * (depth + lines[-1].endswith((",", "("))) + line)
            depth += line[-1] == "{"
        elif lines[-1] and lines[-1][-1] != "{":
            lines.append("")
    return "\n".join(lines[1:]) + "\n"
