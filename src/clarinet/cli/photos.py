"""What `classify` and `detect` share: their options, and finding the photos."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from clarinet.cli.terminal import report
from clarinet.errors import InputError

LabelsOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The classes' names, one on each line.")
]
SizeOption = Annotated[
    str | None, typer.Option(metavar="HEIGHT,WIDTH", help="For a model that leaves its size free.")
]
MeanOption = Annotated[
    str | None, typer.Option(help="Subtracted from the pixels: one number, or R,G,B.")
]
StdOption = Annotated[str | None, typer.Option(help="What the pixels are then divided by.")]
BgrOption = Annotated[
    bool | None, typer.Option("--bgr/--rgb", help="The order of the model's colours.")
]


def size_in(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    sides = text.split(",")
    if len(sides) > 2 or not all(x.strip().isdecimal() and int(x) for x in sides):
        raise InputError(f"--size is written as 640 or HEIGHT,WIDTH, not {text!r}")
    return int(sides[0]), int(sides[-1])


def photos_in(sources: Sequence[Path], excluded: Path | None = None) -> list[tuple[Path, Path]]:
    """Each file and the photos below each folder, with the name of each within its source."""
    from clarinet.tools.files import image_suffixes, listed
    from clarinet.tools.reports import printable

    found = []
    for source in sources:
        if not source.is_dir():
            found.append((source, Path(source.name)))
            continue
        names, others = listed(source, image_suffixes(), excluded)
        if not names:
            raise InputError(f"{source} has no images")
        if others:
            some = ", ".join(others[:3]) + (f" and {len(others) - 3} more" if others[3:] else "")
            report("note", printable(f"leaving out what is no image in {source}: {some}"))
        found += [(source / name, Path(name)) for name in names]
    return found
