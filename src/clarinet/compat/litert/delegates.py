"""Delegates. Clarinet takes the place of each, so one is loaded only for a model that stays."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from clarinet.compat import imports, routing

_OURS = "clarinet"
# These run models that were compiled for them. Programs try to load one to learn which model to
# open, so they have to get a true answer.
_WITH_OWN_MODELS = "edgetpu", "ethosu", "neutron"
_ARMNN_HALF = "reduce-fp32-to-fp16"


class Delegate:
    """The options of the one called "clarinet" are the keywords of `clarinet.Session`."""

    def __init__(
        self, library: str | os.PathLike[str], options: Mapping[str, Any] | None = None
    ) -> None:
        self._library, self._options = os.fspath(library), dict(options or {})
        self._real = None
        if any(name in Path(library).name for name in _WITH_OWN_MODELS):
            if not routing.active or not (real := imports.real_litert()):
                raise ValueError(f"Failed to load delegate from {library}\nIt needs LiteRT itself.")
            self._real = real["load_delegate"](library, options)


def load_delegate(
    library: str | os.PathLike[str], options: Mapping[str, Any] | None = None
) -> Delegate:
    return Delegate(library, options)


def session_keywords(delegates: Iterable[Any]) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    for x in (x for x in delegates if isinstance(x, Delegate)):
        if x._library == _OURS:
            keywords |= x._options
        elif str(x._options.get(_ARMNN_HALF)).lower() in ("true", "1"):
            keywords.setdefault("precision", "fp16")
    return keywords


def real_delegates(delegates: Iterable[Any], real: Mapping[str, Any]) -> list[Any]:
    return [
        x._real or real["load_delegate"](x._library, x._options) if isinstance(x, Delegate) else x
        for x in delegates
        if not isinstance(x, Delegate) or x._library != _OURS
    ]
