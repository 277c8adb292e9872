"""Only those declarations of built-in functions that a program uses, for the embedded PoCL.

It would parse all 14,000 for every program, which takes longer than a small one's own code.
"""

import functools
import importlib.util
import re
from pathlib import Path

_GUARD = "_OPENCL_H_"
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_DECLARATION = re.compile(r"^(\w[\w *]* (\w+) ?\([^;#{}]*\);\s*)", re.MULTILINE)
_NAME = re.compile(r"\w+")


def with_fewer_declarations(source: str, options: str) -> tuple[str, str]:
    """The source and the options that replace the header, if that is to be found.

    A function has all of its overloads or none, so the result is the same, or else an error.
    """
    if not (pieces := _header()):
        return source, options
    used = {None, *_NAME.findall(_COMMENT.sub("", source))}
    header = "".join([text for name, text in pieces if name in used])
    source = f"#undef {_GUARD}\n{header}\n#pragma OPENCL EXTENSION all : disable\n{source}"
    return source, f"{options} -D{_GUARD}"


@functools.cache
def _header() -> list[tuple[str | None, str]]:
    """Each piece with the name of the function that it declares, if any."""
    spec = importlib.util.find_spec("pocl_binary_distribution")
    if not (spec and spec.origin):
        return []
    try:
        text = (Path(spec.origin).parent / ".libs/share/pocl/include/opencl-c.h").read_text("ascii")
    except (OSError, ValueError):
        return []
    text = _COMMENT.sub("", text).replace('#include "opencl-c-base.h"', "")
    parts = [*_DECLARATION.split(text), "", ""]
    triples = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    return [x for other, text, name in triples for x in ((None, other), (name, text)) if x[1]]
