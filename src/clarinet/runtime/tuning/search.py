"""The search among a task's variants. An answer to one question can bring up others."""

import itertools
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from clarinet.ir.types import Array
from clarinet.runtime.tuning.file import Level
from clarinet.runtime.tuning.tasks import Decisions, Task, Variant
from clarinet.runtime.tuning.trials import Bench, Trial


class _Effort(NamedTuple):
    candidates: int | None
    """How many of a question's to try, or None for all."""
    passes: int
    """How often to go through the questions, one at a time."""
    combinations: int
    """How many combinations of answers to try after that."""


_EFFORTS = {
    "rapid": _Effort(candidates=4, passes=1, combinations=0),
    "normal": _Effort(candidates=None, passes=2, combinations=0),
    "exhaustive": _Effort(candidates=None, passes=2, combinations=1000),
}
# Variants that are built as one program, and whose weights are on the device at once.
_ROUND = 24
_SECONDS_A_TRIAL = 0.02
_FEWEST_REPEATS, _MOST_REPEATS = 7, 31
_HOPELESSLY_SLOWER = 2
_SMALLEST_GAIN = 0.03


class Outcome(NamedTuple):
    decisions: Decisions
    default_seconds: float
    seconds: float


def search(task: Task, bench: Bench, level: Level) -> Outcome:
    effort, contest = _EFFORTS[level], _Contest(bench, task.variant({}))
    for _ in range(effort.passes):
        asked: set[str] = set()
        while open_questions := [q for q in contest.leader.questions if q not in asked]:
            leader, question = contest.leader, open_questions[0]
            asked.add(question)
            candidates = leader.questions[question][: effort.candidates]
            contest.enter(task.variant({**leader.decisions, question: x}) for x in candidates)
    contest.enter(itertools.islice(_combinations(task), effort.combinations))
    return contest.outcome()


def _combinations(task: Task) -> Iterator[Variant]:
    """Every variant once, those that depart from the rules in the fewest answers first."""
    pending: deque[tuple[Decisions, frozenset[str]]] = deque([({}, frozenset())])
    while pending:
        decisions, settled = pending.popleft()
        yield (variant := task.variant(decisions))
        for question, (_, *others) in variant.questions.items():
            if question not in settled:
                settled |= {question}
                pending += (({**decisions, question: other}, settled) for other in others)


class _Contest:
    """The default leads until a variant beats it beyond noise, and so on."""

    def __init__(self, bench: Bench, default: Variant) -> None:
        self._bench = bench
        (self._default,) = bench.admit([default])
        self._leader = self._default
        self._entered = {_identity(default)}

    @property
    def leader(self) -> Variant:
        return self._leader.variant

    def enter(self, variants: Iterable[Variant]) -> None:
        newcomers = filter(self._is_new, variants)
        while batch := list(itertools.islice(newcomers, _ROUND)):
            if trials := self._bench.admit(batch):
                self._challenge(trials)

    def outcome(self) -> Outcome:
        """A chain of wins is no proof against the default, so the leader has to meet it too."""
        wins, default_seconds, seconds = self._duel(self._default, self._leader)
        if wins:
            return Outcome(self.leader.decisions, default_seconds, seconds)
        return Outcome({}, default_seconds, default_seconds)

    def _is_new(self, variant: Variant) -> bool:
        is_new = (identity := _identity(variant)) not in self._entered
        self._entered.add(identity)
        return is_new

    def _challenge(self, trials: Sequence[Trial]) -> None:
        leading, *glimpses = self._bench.time([self._leader, *trials], 2).min(0)
        limit = _HOPELESSLY_SLOWER * min(leading, *glimpses)
        hopeful = [x for x, seconds in zip(trials, glimpses, strict=True) if seconds <= limit]
        if hopeful:
            medians = np.median(self._bench.time(hopeful, repeats_for(min(glimpses))), 0)
            fastest = hopeful[medians.argmin()]
            # On fresh times, since the fastest of many has had its share of luck.
            if self._duel(self._leader, fastest)[0]:
                self._leader = fastest

    def _duel(self, holder: Trial, challenger: Trial) -> tuple[bool, float, float]:
        """Whether `challenger` is clearly faster, and both medians."""
        repeats = repeats_for(self._bench.time([holder], 1).item())
        held, challenging = self._bench.time([holder, challenger], repeats).T
        return (
            is_clearly_faster(challenging, held),
            float(np.median(held)),
            float(np.median(challenging)),
        )


def is_clearly_faster(challenging: Array, held: Array) -> bool:
    """In three turns out of four."""
    return bool(np.mean(challenging < held * (1 - _SMALLEST_GAIN)) >= 3 / 4)


def repeats_for(seconds: float) -> int:
    return min(max(int(_SECONDS_A_TRIAL / seconds), _FEWEST_REPEATS), _MOST_REPEATS)


def _identity(variant: Variant) -> Hashable:
    """Different answers often come to the same launches."""
    return tuple((x.name, x.work_items, x.group_size, x.extents) for x in variant.launches)
