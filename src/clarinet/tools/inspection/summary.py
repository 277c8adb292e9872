"""What a model is made of, and what it compiles to."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clarinet.frontends.model import Model, TensorInfo
from clarinet.kernels.codegen.emitter import Launch
from clarinet.kernels.codegen.rendering import prelude
from clarinet.runtime.memory import largest_arena, largest_live_set, lifetimes, plan_memory
from clarinet.runtime.recorder import Record
from clarinet.runtime.schedule import HostStep, Step
from clarinet.session.placement import Placement, placement
from clarinet.session.segments import LastSegment
from clarinet.session.session import AnyModel
from clarinet.tools.files import write_file
from clarinet.tools.inspection.dot import as_dot
from clarinet.tools.recording import Feed, Recording, kernel_kind
from clarinet.tools.reports import Report


@dataclass(frozen=True)
class StepInfo:
    stage: int
    """The number of its segment of the model."""
    kernel: str
    """Its kind, or "host", or "loop", which the steps of its body follow."""
    nodes: list[str]
    """The model's nodes whose work it does. Several have been fused."""


@dataclass(frozen=True)
class BufferInfo:
    """Where an activation lies, from the step that writes it to the last that reads it."""

    stage: int
    """The number of its segment of the model."""
    arena: int
    offset: int
    nbytes: int
    first_step: int
    last_step: int


@dataclass(frozen=True)
class MemoryInfo:
    """In bytes, without the inputs, the outputs and the bodies of loops."""

    weights: int
    activations: int
    largest_live_set: int
    without_reuse: int
    buffers: list[BufferInfo]


@dataclass(frozen=True)
class Inspection(Report):
    device: str
    precision: str
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    operators: dict[str, int]
    placement: list[Placement]
    steps: list[StepInfo]
    memory: MemoryInfo
    _segments: list[Record] = field(repr=False)

    def to_dot(self) -> str:
        """The optimized graph, for Graphviz."""
        return as_dot([segment.graph for segment in self._segments])

    def write_kernels(self, folder: str | os.PathLike[str]) -> list[Path]:
        """A file of OpenCL C for each launch, which builds by itself, numbered as `steps` are."""
        paths = []
        for number, (segment, step) in enumerate(_all_steps(self._segments)):
            if isinstance(step, Launch):
                # As JSON in ASCII, a name can neither end its comment nor go on to the next line.
                names = "".join(f"// Node {json.dumps(name)}\n" for name in _names(step))
                sizes = f"// {step.work_items} work-items in groups of {step.group_size}\n"
                paths.append(Path(folder, f"{number:04}_{kernel_kind(step.name)}.cl"))
                start = prelude(self._segments[segment].profile)
                write_file(paths[-1], f"{names}{sizes}\n{start}\n{step.source}")
        return paths


def inspect(model: AnyModel, feed: Feed | None = None, **options: Any) -> Inspection:
    """Compiles the model, and runs it to learn which segments it takes."""
    recording = Recording(model, options)
    recording.run(feed)
    segments, _ = recording.run(
        feed
    )  # The first may have run a segment again, to get more from it.
    declared, path = recording.model, recording.plans.latest
    last = path[-1]
    assert isinstance(last, LastSegment)
    places = placement(declared, path)
    return Inspection(
        recording.device.name,
        recording.options.precision,
        declared.inputs,
        _outputs(declared, last.outputs),
        dict(Counter(x.operator for x in places).most_common()),
        places,
        [StepInfo(segment, _kind(step), _names(step)) for segment, step in _all_steps(segments)],
        _memory(segments),
        segments,
    )


def _outputs(model: Model, traced: Sequence[TensorInfo]) -> list[TensorInfo]:
    """As declared, or as traced where the model leaves a tensor's shape or type open."""
    tensors = {x.name: x for x in traced if x.name not in model.packings}
    return [
        tensors.get(x.name, x) if x.shape is None or x.dtype is None else x for x in model.outputs
    ] or list(traced)


def _all_steps(segments: list[Record]) -> Iterator[tuple[int, Step]]:
    return (
        (i, step) for i, segment in enumerate(segments) for step in segment.schedule.all_steps()
    )


def _kind(step: Step) -> str:
    if isinstance(step, Launch):
        return kernel_kind(step.name)
    return "host" if isinstance(step, HostStep) else "loop"


def _names(step: Step) -> list[str]:
    return list(dict.fromkeys(getattr(step, "node_names", ())))


def _memory(segments: list[Record]) -> MemoryInfo:
    numbers = {id(step): number for number, (_, step) in enumerate(_all_steps(segments))}
    weights = {
        storage.content.fingerprint(): storage.nbytes
        for _, step in _all_steps(segments)
        for storage in step.storages
        if storage.content is not None
    }
    buffers, activations, live = [], 0, 0
    for index, (_, schedule, profile) in enumerate(segments):
        steps, external = schedule.steps, schedule.external
        plan = plan_memory(steps, external, largest_arena(profile.max_allocation))
        lives = lifetimes(steps, external)
        # Segments take turns in the same arenas.
        activations = max(activations, sum(plan.arena_sizes))
        live = max(live, largest_live_set(lives))
        for storage, life in lives.items():
            first, last = (numbers[id(steps[i])] for i in (life[0], life[-1]))
            buffers.append(BufferInfo(index, *plan.slots[storage], storage.nbytes, first, last))
    total = sum(x.nbytes for x in buffers)
    return MemoryInfo(sum(weights.values()), activations, live, total, buffers)
