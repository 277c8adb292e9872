"""Emitting kernels by the stored results, and getting those that are lacking."""

import functools
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.fusion.units import Unit
from clarinet.kernels.lowering import emit_unit
from clarinet.opencl import Hardware
from clarinet.runtime.tuning.file import Result, thoroughness
from clarinet.runtime.tuning.results import TunedSizesError, TuningResults
from clarinet.runtime.tuning.search import search
from clarinet.runtime.tuning.spellings import in_present_words
from clarinet.runtime.tuning.tasks import Task
from clarinet.runtime.tuning.trials import Bench, launch_seconds
from clarinet.symbolic import Symbolic, is_static

logger = logging.getLogger(__name__)


_EXTENT = re.compile(r"(?<=[\[ ])\d{1,10}(?=[,\]])")


@dataclass
class Tuning:
    """That of one schedule."""

    used: dict[str, None] = field(default_factory=dict)
    """The keys of the results."""
    wanted: dict[str, Task] = field(default_factory=dict)


class Tuner:
    def __init__(self, hardware: Hardware, known: TuningResults) -> None:
        self._hardware, self._level, self._results = hardware, known.level, known.results
        self._keep = known.keep

    def emit(
        self,
        tuning: Tuning,
        emitter: Emitter,
        unit: Unit,
        inputs: Sequence[Operand],
        output: Operand,
    ) -> None:
        """`emit_unit` with the stored decisions. Those are for particular sizes."""
        if self._level == "none" and not self._results:
            emit_unit(emitter, unit, inputs, output)
            return
        if not (task := Task(unit, inputs, output, emitter.profile)).is_static:
            if self._has_these_sizes(task):
                raise TunedSizesError
            emit_unit(emitter, unit, inputs, output)
            return
        keys = task.key, task.key_for(variable_extents=True)
        key = next((x for x in keys if x in self._results), task.key)
        if result := self._results.get(key):
            tuning.used[key] = None
        variant = task.variant(in_present_words(result["decisions"]) if result else {})
        emitter.launches += variant.launches
        has_choices = any(len(candidates) > 1 for candidates in variant.questions.values())
        reached = result["level"] if result else "none"
        if has_choices and thoroughness(reached) < thoroughness(self._level):
            # A trial has a buffer for each operand.
            trial = replace(task, unit=replace(unit, is_beside_flags=False))
            tuning.wanted.setdefault(task.key, trial)

    def _has_these_sizes(self, task: Task) -> bool:
        """Whether a result is for a symbolic task's present sizes, which then become a guard."""
        extents = [n for x in task.inputs[:2] for n in x.shape]
        symbols = [n for n in extents if isinstance(n, Symbolic) and not is_static(n)]
        if not symbols or any(n.env.stage_of(n.polynomial) for n in symbols):
            return False  # What depends on the data is not worth a trace.
        for kinds, sizes in self._tuned_sizes:
            if kinds == task.kinds and len(sizes) == len(extents):
                pairs = sorted(zip(extents, sizes, strict=True), key=lambda x: not is_static(x[0]))
                if all(n == size for n, size in pairs):
                    return True
        return False

    @functools.cached_property
    def _tuned_sizes(self) -> list[tuple[str, tuple[int, ...]]]:
        """From the results' labels."""
        labels = (result["unit"].partition(" of ") for result in self._results.values())
        return sorted({(kinds, tuple(map(int, _EXTENT.findall(x)))) for kinds, _, x in labels})

    def tune(self, tasks: Sequence[Task]) -> None:
        """Each result is saved as soon as it is found, so that an interruption loses little."""
        context = self._hardware.open().for_trials()
        overhead = launch_seconds(context)
        for done, task in enumerate(tasks):
            _report(done, len(tasks), f"Tuning {done + 1} of {len(tasks)}: {task.label}")
            decisions, before, after = search(task, Bench(context, task, overhead), self._level)
            times = {"default": round(before * 1e6, 1), "tuned": round(after * 1e6, 1)}
            result = Result(
                unit=task.label, level=self._level, decisions=dict(decisions), microseconds=times
            )
            self._keep(task.key, result)
        changed = sum(bool(self._results[task.key]["decisions"]) for task in tasks)
        _report(len(tasks), len(tasks), f"Found faster kernels for {changed} of {len(tasks)}")


def _report(done: int, total: int, message: str) -> None:
    logger.info("%s", message, extra={"progress": (done, total)})
