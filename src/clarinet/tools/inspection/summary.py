"""What a model is made of, and what it compiles to."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clarinet.frontends.model import Model, TensorInfo
from clarinet.runtime.executable import Executable, HostStep, KernelStep, Step, evaluated
from clarinet.runtime.loaded import ExecutableFacts
from clarinet.runtime.memory import largest_arena, largest_live_set, plan_memory, scratch_of
from clarinet.session.dispatch import traced_outputs
from clarinet.session.placement import Placement, placed
from clarinet.session.recipes import AnyModel
from clarinet.tools.files import write_file
from clarinet.tools.inspection.dot import as_dot
from clarinet.tools.inspection.subjects import Subject, run_on_device, scheduled_for
from clarinet.tools.recording import Feed, kernel_kind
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
    _subject: Subject = field(repr=False)

    def to_dot(self) -> str:
        """The optimized graph, for Graphviz."""
        description = self._subject.executable.description
        results = description.formulas.results_at(self._subject.sizes)
        return as_dot(description.graph, lambda number: evaluated(number, results))

    def write_kernels(self, folder: str | os.PathLike[str]) -> list[Path]:
        """A file of OpenCL C for each launch, which builds by itself, numbered as `steps` are."""
        executable, paths = self._subject.executable, []
        results = [
            segment.formulas.results_at(self._subject.sizes) for segment in executable.segments
        ]
        for number, (segment, step) in enumerate(_all_steps(executable)):
            if isinstance(step, KernelStep):
                # As JSON in ASCII, a name can neither end its comment nor go on to the next line.
                names = "".join(f"// Node {json.dumps(name)}\n" for name in _names(step))
                items = evaluated(step.work_items, results[segment])
                sizes = f"// {items} work-items in groups of {step.group_size}\n"
                paths.append(Path(folder, f"{number:04}_{kernel_kind(step.kernel)}.cl"))
                source = f"{executable.prelude}\n{executable.sources[step.kernel]}"
                write_file(paths[-1], f"{names}{sizes}\n{source}")
        return paths


def inspect(
    model: AnyModel, feed: Feed | None = None, *, target: str | None = None, **options: Any
) -> Inspection:
    """Runs the model, and describes the executable that the run takes.

    With `target`, the name of a GPU that need not be present, it schedules the model for that GPU,
    and neither builds nor runs a kernel.
    """
    if target is None:
        subject = run_on_device(model, feed, options)
    else:
        subject = scheduled_for(target, model, feed, options)
    declared, facts = subject.model, ExecutableFacts(subject.executable)
    places = placed(declared, subject.interface, facts.on_host)
    steps = _all_steps(subject.executable)
    return Inspection(
        subject.device,
        subject.precision,
        declared.inputs,
        _outputs(declared, traced_outputs(facts, subject.interface, subject.sizes)),
        dict(Counter(x.operator for x in places).most_common()),
        places,
        [StepInfo(segment, _kind(step), _names(step)) for segment, step in steps],
        _memory(subject),
        subject,
    )


def _outputs(model: Model, traced: Sequence[TensorInfo]) -> list[TensorInfo]:
    """As declared, or as traced where the model leaves a tensor's shape or type open."""
    tensors = {x.name: x for x in traced if x.name not in model.packings}
    return [
        tensors.get(x.name, x) if x.shape is None or x.dtype is None else x for x in model.outputs
    ] or list(traced)


def _all_steps(executable: Executable) -> Iterator[tuple[int, Step]]:
    return ((i, step) for i, block in executable.blocks() for step in block.all_steps())


def _kind(step: Step) -> str:
    if isinstance(step, KernelStep):
        return kernel_kind(step.kernel)
    return "host" if isinstance(step, HostStep) else "loop"


def _names(step: Step) -> list[str]:
    return list(dict.fromkeys(getattr(step, "node_names", ())))


def _memory(subject: Subject) -> MemoryInfo:
    segments = subject.executable.segments
    numbers = {id(step): number for number, (_, step) in enumerate(_all_steps(subject.executable))}
    weights = subject.executable.weight_sizes
    buffers, activations, live = [], 0, 0
    for index, (_, formulas, block, _) in enumerate(segments):
        uses = scratch_of(block, formulas.results_at(subject.sizes))
        plan = plan_memory(uses, largest_arena(subject.profile.max_allocation))
        # Segments take turns in the same arenas.
        activations = max(activations, sum(plan.arena_sizes))
        live = max(live, largest_live_set(uses))
        steps = list(block.all_steps())
        for position, (nbytes, life) in uses.items():
            first, last = (numbers[id(steps[i])] for i in (life[0], life[-1]))
            buffers.append(BufferInfo(index, *plan.slots[position], nbytes, first, last))
    total = sum(x.nbytes for x in buffers)
    return MemoryInfo(sum(weights.values()), activations, live, total, buffers)
