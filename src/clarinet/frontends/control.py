"""Branches and loops, for any front end.

A branch is chosen while tracing, which reads its condition from the device if it has to. A loop
whose rounds are all alike becomes one node, and any other is unrolled.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.ir import limits
from clarinet.ir.graph import Graph
from clarinet.ir.halves import narrowed, widened
from clarinet.ir.loop import Loop
from clarinet.ir.node import ancestors
from clarinet.ir.state import stateless
from clarinet.ir.tensor import NotConstantError, Tensor, apply_all, as_tensor, is_view, varying
from clarinet.ir.types import BOOL, INT64, TensorType

# A loop that may go on for ever gets room for this many rows, and then each time for twice as many.
_FIRST_ROWS = 32
# The conditions under which what is being traced counts, where both sides of a branch run.
_guards: ContextVar[tuple[Tensor, ...]] = ContextVar("guards", default=())


class Round(NamedTuple):
    """What one round of a loop gives."""

    goes_on: Tensor
    state: Sequence[Any]
    rows: Sequence[Tensor] = ()


Body: TypeAlias = Callable[[Tensor, Sequence[Any]], Round]
"""Takes the number of the round, and the state."""


def branch(
    condition: Tensor, then: Callable[[], Sequence[Any]], otherwise: Callable[[], Sequence[Any]]
) -> Sequence[Any]:
    try:
        holds = _holds(condition)
    except NotConstantError:
        # It may differ from one round of a loop to the next. Running both keeps the rounds alike.
        condition = condition.reshape().astype(BOOL)
        with stateless():
            first, second = _guarded(then, condition), _guarded(otherwise, ~condition)
        if not _are_alike(first, second):
            raise
        return [nn.where(condition, *pair) for pair in zip(first, second, strict=True)]
    return then() if holds else otherwise()


def _holds(condition: object) -> bool:
    return bool(_as_condition(condition))


def _as_condition(condition: object) -> Tensor:
    if not isinstance(condition, Tensor) or condition.numel != 1:
        raise ModelError(f"a condition must be a tensor of one element, not {condition}")
    return condition


def _as_rows(rows: Sequence[Any]) -> Sequence[Tensor]:
    if not all(isinstance(x, Tensor) for x in rows):
        raise ModelError("a loop can stack nothing but tensors")
    return rows


def _guarded(side: Callable[[], Sequence[Any]], condition: Tensor) -> Sequence[Any]:
    token = _guards.set((*_guards.get(), condition))
    try:
        return side()
    finally:
        _guards.reset(token)


def loop(
    body: Body, state: Sequence[Any], most: Tensor | None = None, starts: Tensor | None = None
) -> tuple[Sequence[Any], list[Tensor]]:
    """The last state and each row's stack, or no stacks if no round ran to show their shapes.

    It runs if `starts` holds, for as long as the body says so, and `most` times at most.
    """
    starts = as_tensor(True) if starts is None else starts.reshape()
    most = None if most is None else most.reshape().astype(INT64)
    if any(x is not None and x.is_constant and x.fold() <= 0 for x in (most, starts)):
        return state, []
    if all(isinstance(x, Tensor) for x in state):
        # This traces what may never run. A fault that does matter comes back on unrolling.
        try:
            if results := _as_node(body, state, most, starts):
                return results
        except limits.LimitError:
            raise
        except (ModelError, UnsupportedError):
            pass
    return _unrolled(body, state, most, starts)


def _unrolled(
    body: Body, state: Sequence[Any], most: Tensor | None, goes_on: Tensor
) -> tuple[Sequence[Any], list[Tensor]]:
    rounds: list[Sequence[Tensor]] = []
    while (most is None or len(rounds) < most.fold()) and _holds(goes_on):
        limits.check(len(rounds) + 1, limits.MOST_UNROLLED, "rounds that differ from each other")
        state = [varying(x.fold(), x.dtype) if _is_number(x) else x for x in state]
        goes_on, state, rows = body(varying(len(rounds), INT64), state)
        rounds.append(_as_rows(rows))
    return state, [nn.stack(rows) for rows in zip(*rounds, strict=True)]


def _as_node(
    body: Body, state: Sequence[Tensor], most: Tensor | None, starts: Tensor
) -> tuple[Sequence[Tensor], list[Tensor]] | None:
    """None if the state changes its shape from one round to the next."""
    flag, number = Tensor(TensorType((), BOOL)), Tensor(TensorType((), INT64))
    # Float16 goes round as float32, so that it cannot overflow on the way.
    dtypes, state = [x.dtype for x in state], list(map(widened, state))
    symbols = [Tensor(x.type) for x in state]
    with stateless():
        goes_on, following, rows = body(number, given := list(map(narrowed, symbols, dtypes)))
    if not _are_alike(given, following):
        return None
    goes_on, rows = _as_condition(goes_on).reshape(), _as_rows(rows)

    def finished(
        carried: Sequence[Tensor], stacks: Iterable[Tensor]
    ) -> tuple[Sequence[Tensor], list[Tensor]]:
        pairs = zip(stacks, rows, strict=True)
        return list(map(narrowed, carried[2:], dtypes)), [narrowed(x, y.dtype) for x, y in pairs]

    # Where only `most` ends the loop, no round has to wait for the one before it.
    limit = None
    never_stops = all(x.is_constant and x.fold() for x in (starts, goes_on))
    if never_stops and most is not None and (rows or most.is_constant):
        limit = max(int(most.fold()), 0)
    elif most is not None:
        starts, goes_on = starts & (most > 0), goes_on & (number + 1 < most)
    if limit is None:  # On the side of a branch that is not taken, it might never end.
        starts = functools.reduce(Tensor.__and__, _guards.get(), starts)
    results = [goes_on, number + 1, *map(widened, (*following, *rows))]
    graph, constants = _cut([flag, number, *symbols], results)

    def run(carried: Sequence[Tensor], rounds: int | None) -> list[Sequence[Tensor]]:
        node = Loop(graph, len(carried), rounds, is_conditional=limit is None)
        results = apply_all(node, *carried, *constants)
        return [results[: len(carried)], results[len(carried) :]]

    carried: Sequence[Tensor] = [starts, as_tensor(0, INT64), *state]
    if limit is not None or not rows:
        return finished(*run(carried, limit))

    pieces, done, room = [], 0, _FIRST_ROWS
    while True:
        carried, stacks = run(carried, room)
        reached = int(carried[1].fold()) - done
        pieces.append([stack[:reached] for stack in stacks])
        if reached < room:
            return finished(carried, map(nn.concatenate, zip(*pieces, strict=True)))
        done += room
        limits.check(done + 1, limits.MOST_ROUNDS, "rounds of a loop")
        room = min(2 * room, limits.MOST_ROUNDS - done)


def _cut(symbols: Sequence[Tensor], outputs: Sequence[Tensor]) -> tuple[Graph, list[Tensor]]:
    """The body, and its further inputs: all that does not depend on `symbols` is computed once."""
    inside = set(symbols)
    for node in ancestors(outputs, lambda x: x.is_constant):
        if not inside.isdisjoint(node.inputs):
            inside.update(node.outputs)
    graph, sources = Graph.cut(outputs, lambda x: x not in inside and not is_view(x), symbols)
    return graph, sources[len(symbols) :]


def _are_alike(first: Sequence[Any], second: Sequence[Any]) -> bool:
    return len(first) == len(second) and all(
        isinstance(a, Tensor) and isinstance(b, Tensor) and a.type == b.type
        for a, b in zip(first, second, strict=True)
    )


def _is_number(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_constant and value.numel == 1
