"""The names of a model's classes."""

import ast
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from clarinet.errors import InputError

Labels: TypeAlias = str | os.PathLike[str] | Sequence[str]
"""The names, or a file of them."""

_COCO = """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light,
fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear,
zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball,
kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket, bottle, wine glass, cup,
fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut,
cake, chair, couch, potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard,
cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear,
hair drier, toothbrush"""
COCO_LABELS = tuple(name.strip() for name in _COCO.split(","))

_NUMBERED_LINE = re.compile(r"(\d{1,6})[\s:]+(\S.*)")
_BACKGROUND = re.compile(r"_*background_*|dummy|\?\?\?|", re.IGNORECASE)
# Training tools keep names in these, but their lines are not names.
_SETTINGS_SUFFIXES = ".pbtxt", ".yaml", ".yml"


def read_labels(labels: Labels) -> list[str]:
    if not isinstance(labels, str | os.PathLike):
        return [str(name) for name in labels]
    if (suffix := Path(labels).suffix.lower()) in _SETTINGS_SUFFIXES:
        raise InputError(f"{labels} is in the format {suffix}; write just one name on each line")
    try:
        text = Path(labels).read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {labels}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{labels} is not text in UTF-8; save it in that encoding") from None
    if not (names := parse_labels(text)):
        raise InputError(f"{labels} has no labels; write one on each line")
    return names


def parse_labels(text: str) -> list[str]:
    """A name on each line, perhaps after its number; or a list or a dict, as JSON or Python."""
    if text.lstrip().startswith(("{", "[")):
        for parse in json.loads, ast.literal_eval:
            try:
                return labels_in(parse(text.strip()))
            except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
                continue
    lines = [line.strip() for line in text.rstrip().splitlines()]
    numbered = [match for line in lines if (match := _NUMBERED_LINE.fullmatch(line))]
    # Names may start with a number too, as "20 km/h" does.
    if numbered and len(numbered) == sum(map(bool, lines)) and numbered[0][1] in ("0", "1"):
        return labels_in({match[1]: match[2] for match in numbered})
    return lines


def labels_in(value: object) -> list[str]:
    """Of a list, or of a dict by numbers. A class that has no name goes by its number.

    Numbers that start at 1 leave 0 to the background.
    """
    if isinstance(value, list):
        return [str(name) for name in value]
    if not isinstance(value, dict) or not all(re.fullmatch(r"\d{1,6}", str(key)) for key in value):
        return []
    names = {int(key): str(name) for key, name in value.items()}
    if 1 in names:
        names.setdefault(0, "background")
    return [names.get(i, str(i)) for i in range(max(names, default=-1) + 1)]


def fitted(labels: list[str], count: int) -> list[str]:
    """For `count` classes. ImageNet's models and lists come with and without a background."""
    has_background = bool(labels and _BACKGROUND.fullmatch(labels[0]))
    if len(labels) == count + 1 and has_background:
        return labels[1:]
    if (len(labels), count) == (1000, 1001) and not has_background:
        return ["background", *labels]
    if labels and len(labels) != count:
        raise InputError(f"there are {len(labels)} labels, but the model has {count} classes")
    return labels


def label_of(labels: Sequence[str], number: int) -> str:
    return labels[number] if 0 <= number < len(labels) else str(number)
