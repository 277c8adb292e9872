"""Results that are not plain tensors, from the tensors in which they leave the device."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from clarinet.errors import InputError
from clarinet.frontends.model import Model


def tensor_names(model: Model, names: Sequence[str]) -> list[str]:
    """The tensors that a run has to give for these outputs."""
    return [
        part for x in names for part in (model.packings[x].parts if x in model.packings else [x])
    ]


def unpacked(model: Model, names: Sequence[str], tensors: list[Any]) -> list[Any]:
    """The outputs, given the values of their `tensor_names`."""
    remaining = iter(tensors)
    return [
        packing.unpack(*[np.asarray(next(remaining)) for _ in packing.parts])
        if (packing := model.packings.get(name))
        else next(remaining)
        for name in names
    ]


def unpacked_later(
    model: Model, names: Sequence[str], tensors: Future[list[Any]]
) -> Future[list[Any]]:
    if not model.packings:
        return tensors
    outputs: Future[list[Any]] = Future()
    outputs.set_running_or_notify_cancel()

    def deliver(done: Future[list[Any]]) -> None:
        try:
            results = unpacked(model, names, done.result())
        except Exception as error:
            outputs.set_exception(error)
        else:
            outputs.set_result(results)

    tensors.add_done_callback(deliver)
    return outputs


def check_are_tensors(model: Model, names: Sequence[str], use: str) -> None:
    for info in model.outputs:
        if info.name in model.packings and info.name in names:
            raise InputError(f"the output {info.name!r} is a {info.type}, so it cannot {use}")
