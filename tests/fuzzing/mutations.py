"""Damage: to a file's bytes, and to the fields of a model that still parses."""

import contextlib
import math
from enum import IntEnum

import numpy as np
import onnx
from google.protobuf.message import Message

from clarinet.frontends.armnn.records import Record

INTEGERS = [0, 1, -1, 2, -2, 3, 4, 5, 7, 8, 17, 33, 127, 255, -128, 1000, 2**16, 2**24]
INTEGERS += [2**31 - 1, -(2**31), 2**30, 2**32, 2**40, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 0.5, 3.0, 1e-30, 1e9, -1e9, 1e38, math.inf, -math.inf, math.nan]
OPERATORS = sorted({schema.name for schema in onnx.defs.get_all_schemas()})


def damaged_bytes(content, random):
    data = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 4])):
        at = random.randrange(len(data) or 1)
        match random.randrange(8):
            case 0:
                del data[at : at + random.choice([1, 4, len(data)])]
            case 1:
                data[at:at] = random.randbytes(random.choice([1, 4]))
            case 2 | 3:
                at -= at % 4
                data[at : at + 4] = (random.choice(INTEGERS) % 2**32).to_bytes(4, "little")
            case _:
                data[at : at + 1] = random.randbytes(1)
    return bytes(data)


def damage_a_field(model, random):
    """Change, drop or repeat one value of an ONNX model, or of a flatbuffer's objects."""
    fields = list(_fields(model))
    owner, name, value = random.choice(fields)
    words = [x for _, _, x in fields if isinstance(x, str)] or [""]
    with contextlib.suppress(ValueError, TypeError, OverflowError):  # It does not fit the field.
        if name == "data" and isinstance(owner, Record):
            owner.data = _with_an_extreme(value, random).view(value.dtype)
        elif name in ("raw_data", "data"):
            setattr(owner, name, _with_an_extreme(value, random))
        elif name == "op_type":
            owner.op_type = random.choice(OPERATORS)
        elif name == "builtinCode":
            owner.builtinCode = random.randrange(162)
            owner.deprecatedBuiltinCode = min(owner.builtinCode, 127)
        elif isinstance(value, IntEnum):
            setattr(owner, name, random.choice([*type(value), len(type(value))]))
        elif isinstance(value, int | float | str | bytes | np.number):
            setattr(owner, name, _another(value, random, words))
        elif not hasattr(value, "__len__"):
            owner.ClearField(name) if isinstance(owner, Message) else setattr(owner, name, None)
        else:
            items = _damaged_list(list(value), random, words)
            if isinstance(owner, Message):
                owner.ClearField(name)
                getattr(owner, name).extend(items)
            else:
                setattr(owner, name, items)


def _fields(owner):
    if isinstance(owner, Message):
        values = {field.name: value for field, value in owner.ListFields()}
    else:
        values = {name: x for name, x in vars(owner).items() if x is not None}
    for name, value in values.items():
        yield owner, name, value
        is_list = hasattr(value, "append")
        for part in value if is_list else [value]:
            if isinstance(part, Message | Record) or hasattr(part, "Pack"):
                yield from _fields(part)


def _another(value, random, words):
    if isinstance(value, str | bytes):
        word = random.choice(["", "other", *words])
        return word if isinstance(value, str) else word.encode()
    if isinstance(value, float | np.floating):
        return random.choice(FLOATS)
    if isinstance(value, int | np.integer):
        return random.choice([random.choice(INTEGERS), int(value) + random.choice([-1, 1])])
    return value


def _damaged_list(items, random, words):
    if not items:
        return items
    at = random.randrange(len(items))
    match random.randrange(6):
        case 0:
            del items[at]
        case 1:
            items.insert(at, items[at])
        case 2:
            random.shuffle(items)
        case _:
            items[at] = _another(items[at], random, words)
    return items


def _with_an_extreme(stored, random):
    """A tensor's bytes. Its type is guessed, since a wrong guess is damage too."""
    data = np.frombuffer(bytes(stored), np.uint8).copy()
    dtype = np.dtype(random.choice(["i4", "i8", "f4"]))
    values = data[: data.size - data.size % dtype.itemsize].view(dtype)
    if values.size:
        values[random.randrange(values.size)] = random.choice(
            FLOATS if dtype.kind == "f" else INTEGERS
        )
    return data.tobytes() if isinstance(stored, bytes) else data
