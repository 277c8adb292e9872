"""The rounds of a loop that the host enqueues, with no Python between them where it can."""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from clarinet.ir import limits
from clarinet.ir.types import BOOL
from clarinet.opencl import Batch, Buffer, Context, Kernel
from clarinet.runtime.executable import Argument, Loop, evaluated

# Each queued command takes the driver's memory, and Ctrl-C cannot take it back.
_MOST_QUEUED_ROUNDS = 1024
# Nor can it end a kernel, so one that may go on for ever runs in pieces of about this time.
_FIRST_PIECE, _SECONDS_FOR_A_PIECE = 64, 0.05

Places = Mapping[int, tuple[Buffer, int]]


class Launches(NamedTuple):
    batch: Batch
    moving: Sequence[tuple[Kernel, int, Argument]]
    """The positions of the offsets that differ from round to round."""
    counting: Sequence[tuple[Kernel, int]]
    """The positions of the arguments that take the first round, and after that the end."""


class Replay:
    def __init__(
        self, context: Context, loop: Loop, body: Sequence[Launches | Callable[[Any], None]]
    ) -> None:
        """The functions in `body` take the plan."""
        self._context, self._loop, self._body = context, loop, body

    def run(self, plan: object, places: Places, results: Sequence[int]) -> None:
        loop, queue = self._loop, self._context.queue
        limit = limits.MOST_ROUNDS if loop.limit is None else evaluated(loop.limit, results)
        rounds = zip(*self._calls(plan, places, results), strict=False)
        if loop.flag is None:
            for first in range(0, limit, _MOST_QUEUED_ROUNDS):
                if first:
                    queue.finish()
                queue.perform(itertools.islice(rounds, min(_MOST_QUEUED_ROUNDS, limit - first)))
            return
        for to_test in (
            self._in_pieces(limit) if loop.is_one_launch else self._singly(rounds, limit)
        ):
            if not self._holds(to_test, places, results):
                return
        if loop.limit is None:
            raise limits.endless_loop()

    def _singly(self, rounds: Iterator[Any], limit: int) -> Iterator[Sequence[int]]:
        """Between rounds, it yields the one whose flag has to hold for it to go on."""
        yield [0]
        for index in range(1, limit + 1):
            self._context.queue.perform(itertools.islice(rounds, 1))
            yield [index]

    def _in_pieces(self, limit: int) -> Iterator[Sequence[int]]:
        """The same between pieces, in which an even or an odd round may have ended the loop."""
        (launches,), first, piece = self._body, 0, _FIRST_PIECE
        assert isinstance(launches, Launches)
        ((kernel, position),) = launches.counting
        while first < limit:
            start, end = time.perf_counter(), min(first + piece, limit)
            kernel.bind(position, first)
            kernel.bind(position + 1, end)
            launches.batch.enqueue()
            yield [0, 1]
            first = end
            piece *= 2 if time.perf_counter() - start < _SECONDS_FOR_A_PIECE else 1

    def _holds(self, rounds: Sequence[int], places: Places, results: Sequence[int]) -> bool:
        flag = self._loop.flag
        assert flag is not None
        offsets = list(itertools.islice(_offsets(flag, places, results), 2))
        buffer, _ = places[flag.memory]
        return all(self._context.read(buffer, 1, BOOL, offsets[i % 2]) for i in rounds)

    def _calls(
        self, plan: object, places: Places, results: Sequence[int]
    ) -> Iterator[Iterator[Any]]:
        """Taking one item from each in turn enqueues a round."""
        for part in self._body:
            if not isinstance(part, Launches):
                yield map(part, itertools.repeat(plan))
                continue
            for kernel, position, argument in part.moving:
                yield kernel.binding_each(position, _offsets(argument, places, results))
            for kernel, position in part.counting:
                yield kernel.binding_each(position, itertools.count())
            yield from part.batch.repeated()


def _offsets(argument: Argument, places: Places, results: Sequence[int]) -> Iterator[int]:
    """In elements, for one round after another."""
    _, offset = places[argument.memory]
    first = offset // argument.itemsize + evaluated(argument.first_element, results)
    stride = evaluated(argument.stride, results)
    if argument.alternates:
        return itertools.cycle((first, first + stride))
    return itertools.count(first, stride)
