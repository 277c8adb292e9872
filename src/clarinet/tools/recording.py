"""A model on an executor that records what it compiles and runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clarinet.errors import InputError
from clarinet.opencl import Hardware
from clarinet.runtime.arrays import DeviceArray
from clarinet.runtime.device import Device, choose_device, hardware_of
from clarinet.runtime.recorder import Record, Recorder, Timed
from clarinet.session import inputs
from clarinet.session.plans import PlanCache
from clarinet.session.session import AnyModel, recipe_of
from clarinet.tools.seeded import seeded_inputs

Feed = Mapping[str, Any]


class Recording:
    def __init__(self, model: AnyModel, options: Mapping[str, Any]) -> None:
        source, self.options = recipe_of(model, **options)
        self.model = self.options.load(source).model
        self.device = choose_device(self.options.device)
        self.hardware = hardware = hardware_with_kernels(self.device)
        policy = self.options.policy(self.model)
        self.recorder = Recorder(hardware, policy, self.options.tuning, self.options.tuning_path)
        self.plans = PlanCache(self.model, self.recorder, self.device)

    def run(self, feed: Feed | None) -> tuple[list[Record], list[Timed]]:
        """The segments and the launches of one run."""
        feed = on_host(seeded_inputs(self.model.inputs, feed))
        self.plans.run(inputs.checked_values(self.model, feed, self.device))
        return self.recorder.take()


def hardware_with_kernels(device: Device) -> Hardware:
    if (hardware := hardware_of(device)) is None:
        raise InputError("the reference device has no kernels; choose an OpenCL device")
    return hardware


def on_host(feed: Feed) -> dict[str, Any]:
    return {name: np.asarray(x) if isinstance(x, DeviceArray) else x for name, x in feed.items()}


def kernel_kind(name: str) -> str:
    """A kernel's name without its digest."""
    return name.rpartition("_")[0]
