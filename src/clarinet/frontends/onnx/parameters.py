"""What an operator's function takes, as its annotations say.

A node's inputs and attributes are checked against them before the call, so the function may trust
them. Besides plain types, unions, lists and `Literal`s, an annotation may carry requirements, such
as a rank. The common ones have names here.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

from clarinet.ir.tensor import Tensor, TensorLike


@dataclass(frozen=True)
class Requirement:
    description: str
    is_met: Callable[[Any], bool]


@dataclass(frozen=True)
class AttributesOf:
    """Annotates the ``**options`` that are passed on to `function`, which declares them."""

    function: Callable[..., Any]


def rank(*ranks: int) -> Requirement:
    return Requirement(f"of rank {' or '.join(map(str, ranks))}", lambda x: x.ndim in ranks)


def least_rank(least: int) -> Requirement:
    return Requirement(f"of rank {least} or more", lambda x: x.ndim >= least)


def one_of(choices: Sequence[object]) -> Requirement:
    return Requirement(f"one of {', '.join(map(repr, choices))}", choices.__contains__)


# Exporters give any type to an empty tensor that stands for no input.
_OF_INTEGERS = Requirement("of integers", lambda x: x.dtype.kind in "iu" or not x.numel)
_OF_FLOATS = Requirement("of floats", lambda x: x.dtype.kind == "f")
_OF_ONE_ELEMENT = Requirement("of one element", lambda x: x.numel == 1)
_ABOVE_ZERO = Requirement("above zero", lambda n: n > 0)

Scalar: TypeAlias = Annotated[Tensor, _OF_ONE_ELEMENT]
Vector: TypeAlias = Annotated[Tensor, rank(1)]
Matrix: TypeAlias = Annotated[Tensor, rank(2)]
Rank3: TypeAlias = Annotated[Tensor, rank(3)]
Rank4: TypeAlias = Annotated[Tensor, rank(4)]
NonScalar: TypeAlias = Annotated[Tensor, least_rank(1)]
Spatial: TypeAlias = Annotated[Tensor, least_rank(3)]
"""(batch, channel, *spatial)."""
Floats: TypeAlias = Annotated[Tensor, _OF_FLOATS]
Integers: TypeAlias = Annotated[Tensor, _OF_INTEGERS]
Integer: TypeAlias = Annotated[Integers, _OF_ONE_ELEMENT]
IntList: TypeAlias = Integers | Sequence[int]
"""Integers that are an attribute in old opsets and an input in new ones."""
Positive: TypeAlias = Annotated[int, _ABOVE_ZERO]
PositiveNumber: TypeAlias = Annotated[float, _ABOVE_ZERO]
NonNegative: TypeAlias = Annotated[int, Requirement("of zero or more", lambda n: n >= 0)]

SUPPLIED = "outputs", "kept"
"""The keywords that are no attributes."""

_ANYTHING = Requirement("anything", lambda _: True)
_NAMES: dict[type, str] = {
    Tensor: "a tensor",
    int: "an integer",
    bool: "an integer",
    float: "a number",
    str: "a string",
    bytes: "a string",
}
_STAND_INS: dict[type, tuple[type, ...]] = {bool: (int,), float: (float, int)}


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """With the attributes that the function passes on in the place of its ``**options``."""
    signature = inspect.signature(function, eval_str=True)
    parameters = dict(signature.parameters)
    for name, parameter in signature.parameters.items():
        for note in getattr(parameter.annotation, "__metadata__", ()):
            if isinstance(note, AttributesOf):
                del parameters[name]
                for passed in signature_of(note.function).parameters.values():
                    if passed.kind >= passed.KEYWORD_ONLY and passed.name not in SUPPLIED:
                        parameters.setdefault(passed.name, passed)
    return signature.replace(parameters=list(parameters.values()))


@functools.cache
def requirement_of(annotation: Any) -> Requirement:
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation in (Any, object, inspect.Parameter.empty):
        return _ANYTHING
    if origin is Literal:
        return one_of(parts)
    if origin is Annotated:
        return functools.reduce(_both, parts[1:], requirement_of(parts[0]))
    if origin in (Union, UnionType):
        # A layer takes arrays too, but a node has none to give.
        is_layers = set(get_args(TensorLike)) <= set(parts)
        return functools.reduce(_either, map(requirement_of, [Tensor] if is_layers else parts))
    if origin in (list, tuple, Sequence):
        item = requirement_of(parts[0])
        return Requirement(
            f"a list in which each is {item.description}",
            lambda x: isinstance(x, list | tuple) and all(map(item.is_met, x)),
        )
    kind = origin or annotation
    classes = _STAND_INS.get(kind, kind)
    name = "left out" if kind is NoneType else _NAMES.get(kind, f"a {kind.__name__}")
    return Requirement(name, lambda x: isinstance(x, classes))


def _both(a: Requirement, b: Requirement) -> Requirement:
    return Requirement(f"{a.description} {b.description}", lambda x: a.is_met(x) and b.is_met(x))


def _either(a: Requirement, b: Requirement) -> Requirement:
    return Requirement(f"{a.description} or {b.description}", lambda x: a.is_met(x) or b.is_met(x))
