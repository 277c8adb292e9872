"""A session's options, and what follows from them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, get_args

from clarinet.errors import InputError
from clarinet.frontends.loading import ModelSource
from clarinet.frontends.model import Model, Traced
from clarinet.ir.limits import counting_nodes
from clarinet.ir.types import Precision
from clarinet.runtime.device import DeviceLike
from clarinet.runtime.executors import Executor, FallbackPolicy, OpenCLExecutor
from clarinet.runtime.tuning import Level
from clarinet.session.store import ExecutableStore, StoredModel, open_model

if TYPE_CHECKING:
    from clarinet.ir.tensor import Tensor


class Opened(NamedTuple):
    model: Model
    source: Callable[[], ModelSource]
    """Gives what another process needs to load it."""
    stored: StoredModel | None


@dataclass
class Options:
    """The keywords of `Session`."""

    device: DeviceLike = "auto"
    fallback: bool = True
    precision: Precision = "fp32"
    tuning: Level = "none"
    tuning_file: str | os.PathLike[str] | None = None
    signature: str | None = None
    specialize: bool = False
    input_names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for option, kind in (("precision", Precision), ("tuning", Level)):
            if (value := getattr(self, option)) not in get_args(kind):
                listed = ", ".join(map(repr, get_args(kind)))
                raise InputError(f"{option}={value!r} is not available; use one of {listed}")
        if not isinstance(self.tuning_file, str | os.PathLike | None):
            raise InputError(f"tuning_file has to be a path, not {type(self.tuning_file).__name__}")
        # A later shape may be tuned after the working folder has changed.
        self.tuning_file = self.tuning_path
        # Copies and tools load the model again, when the caller's list may have changed.
        if isinstance(self.input_names, list):
            self.input_names = self.input_names.copy()

    @property
    def tuning_path(self) -> Path | None:
        return None if self.tuning_file is None else Path(self.tuning_file).absolute()

    def load(self, source: ModelSource) -> Opened:
        (model, portable), stored = open_model(source, self.signature, self.input_names)
        precision = self.precision

        # Around the model itself, so that the precision holds inside another session's trace too.
        def trace_layers(inputs: Mapping[str, "Tensor"]) -> Traced:
            from clarinet.ir.node import computing_in  # Slow to import.

            with computing_in(precision), counting_nodes():
                return model.trace_layers(inputs)

        return Opened(replace(model, trace_layers=trace_layers), portable, stored)

    def store(self, model: StoredModel | None, executor: Executor) -> ExecutableStore | None:
        """Whether falling back is allowed does not matter, since what does so is not stored."""
        if model is None or not isinstance(executor, OpenCLExecutor):
            return None
        return ExecutableStore(model, executor, (self.precision, bool(self.specialize)))

    def policy(self, model: Model) -> FallbackPolicy:
        lacking = [(node.name, node.lacking) for node in model.nodes if node.lacking]
        return FallbackPolicy(self.fallback, lacking)
