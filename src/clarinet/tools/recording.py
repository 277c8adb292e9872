"""A model whose runs are timed, and whose executables the tools read."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from clarinet.errors import InputError
from clarinet.opencl import Hardware
from clarinet.runtime.arrays import DeviceArray
from clarinet.runtime.device import Device, choose_device, hardware_of
from clarinet.runtime.executable import Executable, Number, evaluated
from clarinet.runtime.executors import OpenCLExecutor
from clarinet.runtime.loaded import LoadedExecutable
from clarinet.runtime.profiler import Profiler, Timed
from clarinet.session import inputs
from clarinet.session.dispatch import Dispatcher, Latest
from clarinet.session.recipes import AnyModel, recipe_of
from clarinet.session.signatures import Signature, signature_of
from clarinet.tools.seeded import seeded_inputs

Feed = Mapping[str, Any]


class Record(NamedTuple):
    """Of one run."""

    latest: Latest
    executable: Executable
    launches: list[Timed]
    signature: Signature

    def described(self) -> Callable[[Number], int]:
        """Gives this run's value of a number in the executable's description."""
        results = self.executable.description.formulas.results_at(self.latest.sizes)
        return lambda number: evaluated(number, results)


class Recording:
    def __init__(self, model: AnyModel, options: Mapping[str, Any]) -> None:
        source, chosen = recipe_of(model, **options)
        self.options, (self.model, _, stored) = chosen, chosen.load(source)
        self.device = choose_device(chosen.device)
        self.hardware = hardware = hardware_with_kernels(self.device)
        self._profiler = profiler = Profiler(hardware)
        self.executor = OpenCLExecutor(
            hardware,
            chosen.policy(self.model),
            chosen.tuning,
            chosen.tuning_path,
            profiler=profiler,
        )
        self.dispatcher = Dispatcher(
            self.model,
            self.executor,
            self.device,
            specialize=chosen.specialize,
            store=chosen.store(stored, self.executor),
        )

    def run(self, feed: Feed | None) -> Record:
        feed = on_host(seeded_inputs(self.model.inputs, feed))
        values = inputs.checked_values(self.model, feed, self.device)
        self.dispatcher.run(signature := signature_of(values), list(values.values()), {}, None)
        latest = self.dispatcher.latest
        assert latest is not None and isinstance(latest.compiled.runnable, LoadedExecutable)
        return Record(latest, latest.compiled.runnable.executable, self._profiler.take(), signature)


def hardware_with_kernels(device: Device) -> Hardware:
    if (hardware := hardware_of(device)) is None:
        raise InputError("the reference device has no kernels; choose an OpenCL device")
    return hardware


def on_host(feed: Feed) -> dict[str, Any]:
    return {name: np.asarray(x) if isinstance(x, DeviceArray) else x for name, x in feed.items()}


def kernel_kind(name: str) -> str:
    """A kernel's name without its digest."""
    return name.rpartition("_")[0]
