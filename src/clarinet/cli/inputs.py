"""From the command line's --input and --shape to a model's inputs."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from clarinet.cli.terminal import report
from clarinet.errors import InputError
from clarinet.frontends.model import Model, TensorInfo, static_type
from clarinet.ir.types import Array, Shape
from clarinet.models.pixels import PixelFormat
from clarinet.session.options import Options
from clarinet.session.recipes import model_of
from clarinet.session.session import Session
from clarinet.tools.files import accepted_inputs, decode_inputs, note_unused, read_file
from clarinet.tools.formats import literal
from clarinet.tools.seeded import seeded_inputs, usual_shapes

_MOST_NOTES = 6


def read_inputs(arguments: Sequence[str], model: Model, pixels: PixelFormat) -> dict[str, Array]:
    """From files and literals. One number fills its input, at the usual shape."""
    feed: dict[str, Array] = {}
    fillers: dict[str, Array] = {}
    for info, argument in _assign_to_inputs(arguments, model.inputs):
        path = Path(argument)
        if (value := literal(argument)) is not None and not os.path.exists(path):  # noqa: PTH110  (It takes long names.)
            if info.dtype is not None and info.dtype.kind == "f":
                value = value.astype(info.dtype)
            lacking = len(info.shape or ()) - value.ndim
            target = feed if value.ndim or not lacking else fillers
            target[info.name] = value[*[None] * lacking, ...]
            continue
        unused: list[str] = []
        feed |= decode_inputs(path, read_file(path), info, accepted_inputs(model), pixels, unused)
        note_unused(argument, unused)
    shaped = [x for x in model.inputs if x.shape is not None]
    shapes = usual_shapes(shaped, {name: x.shape for name, x in feed.items()}) if fillers else {}
    return feed | {name: np.broadcast_to(x, shapes[name]) for name, x in fillers.items()}


def feed_for(
    model: str | Session, files: Sequence[str] | None, shapes: Sequence[str] | None
) -> dict[str, Array]:
    """The inputs in `files`, and seeded ones for the rest."""
    loaded = Options().load(model).model if isinstance(model, str) else model_of(model)
    declared, given = loaded.inputs, read_inputs(files or [], loaded, PixelFormat())
    lacking = [info for info in declared if info.name not in given]
    chosen = {info.name: _shape(text) for info, text in _assign_to_inputs(shapes or [], lacking)}
    feed = seeded_inputs(declared, given, chosen)
    notes = []
    for info in lacking if isinstance(model, str) else ():
        x = feed[info.name]
        # Such guesses decide which kernels are built, and even which branch is taken.
        if x.size == 1 and x.dtype.kind != "f":
            notes.append(f"input {info.name!r} is {x.item()}; --input sets it")
        elif info.name not in chosen and static_type(info) is None:
            notes.append(f"input {info.name!r} has the shape {list(x.shape)}; --shape sets it")
    if len(notes) > _MOST_NOTES:  # A decoder has two inputs for each layer.
        notes[_MOST_NOTES - 1 :] = [f"{len(notes) - _MOST_NOTES + 1} more inputs are seeded"]
    for note in notes:
        report("note", note)
    return feed


def _shape(text: str) -> Shape:
    extents = text.replace("x", ",").split(",")
    if not all(extent.strip().isdecimal() for extent in extents):
        raise InputError(f"a shape is written as 1,3,224,224 or NAME=1,3,224,224, not {text!r}")
    return tuple(map(int, extents))


def _assign_to_inputs(
    arguments: Sequence[str], declared: Sequence[TensorInfo]
) -> list[tuple[TensorInfo, str]]:
    """Pair each NAME=VALUE with that input, and each bare VALUE with the next one left."""
    named, bare = {}, []
    for argument in arguments:
        info = next((x for x in declared if argument.startswith(f"{x.name}=")), None)
        if info is not None:
            named[info.name] = info, argument.removeprefix(f"{info.name}=")
        elif "=" in argument and not Path(argument).exists():
            names = ", ".join(repr(x.name) for x in declared)
            raise InputError(
                f"the model has no input {argument.partition('=')[0]!r}; it takes {names}"
            )
        else:
            bare.append(argument)
    left = [info for info in declared if info.name not in named]
    if len(bare) > len(left) or len(named) + len(bare) < len(arguments):
        raise InputError(f"got {len(arguments)} values for {len(declared)} of the model's inputs")
    return [*named.values(), *zip(left, bare, strict=False)]
