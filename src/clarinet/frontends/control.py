"""Branches and loops, for any front end.

A branch is chosen while tracing, which reads its condition from the device if it has to. A loop
whose rounds are all alike becomes one node, and any other is unrolled.
"""

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.trip_counts import trip_count
from clarinet.ir import limits
from clarinet.ir.loop import LoopBuilder
from clarinet.ir.reads import NotConstantError, extents_in, read_count
from clarinet.ir.state import stateless
from clarinet.ir.tensor import Tensor, as_tensor, iota, varying
from clarinet.ir.types import BOOL, INT64, TensorType
from clarinet.symbolic import maximum, typical

# A loop that a condition ends gets this much room for its rows. One that fills it is traced again,
# to go on in more.
_FIRST_BYTES, _MOST_FIRST_ROWS, _GROWTH = 16 << 20, 1 << 14, 4
# The conditions under which what is being traced counts, where both sides of a branch run.
_predicates: ContextVar[tuple[Tensor, ...]] = ContextVar("predicates", default=())


class Round(NamedTuple):
    """What one round of a loop gives."""

    goes_on: Tensor
    state: Sequence[Any]
    rows: Sequence[Tensor] = ()


Body: TypeAlias = Callable[[Tensor, Sequence[Any]], Round]
"""Takes the number of the round, and the state followed by a row of each sequence."""


def branch(
    condition: Tensor, then: Callable[[], Sequence[Any]], otherwise: Callable[[], Sequence[Any]]
) -> Sequence[Any]:
    try:
        holds = _holds(condition)
    except NotConstantError:
        # It may differ from one round of a loop to the next. Running both keeps the rounds alike.
        condition = condition.reshape().astype(BOOL)
        with stateless():
            first, second = _predicated(then, condition), _predicated(otherwise, ~condition)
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


def _predicated(side: Callable[[], Sequence[Any]], condition: Tensor) -> Sequence[Any]:
    token = _predicates.set((*_predicates.get(), condition))
    try:
        return side()
    finally:
        _predicates.reset(token)


def loop(
    body: Body,
    state: Sequence[Any],
    most: Tensor | None = None,
    starts: Tensor | None = None,
    sequences: Sequence[Tensor] = (),
) -> tuple[Sequence[Any], list[Tensor]]:
    """The last state and each row's stack, or no stacks if no round ran to show their shapes.

    It runs if `starts` holds, for as long as the body says so, and `most` times at most. With
    `sequences`, `most` is their length and the body never says stop.
    """
    starts = as_tensor(True) if starts is None else starts.reshape()
    most = None if most is None else most.reshape().astype(INT64)
    if any(x is not None and x.is_constant and x.fold() <= 0 for x in (most, starts)):
        return state, []
    if all(isinstance(x, Tensor) for x in state):
        # This traces what may never run. A fault that does matter comes back on unrolling.
        try:
            if results := _as_node(body, state, most, starts, sequences):
                return results
        except limits.LimitError:
            raise
        except (ModelError, UnsupportedError):
            pass
    return _unrolled(body, state, most, starts, sequences)


def _unrolled(
    body: Body,
    state: Sequence[Any],
    most: Tensor | None,
    goes_on: Tensor,
    sequences: Sequence[Tensor],
) -> tuple[Sequence[Any], list[Tensor]]:
    rounds: list[Sequence[Tensor]] = []
    while (most is None or len(rounds) < most.fold()) and _holds(goes_on):
        limits.check(len(rounds) + 1, limits.MOST_UNROLLED, "rounds that differ from each other")
        state = [varying(x.fold(), x.dtype) if _is_number(x) else x for x in state]
        given = [*state, *(x[len(rounds)] for x in sequences)]
        goes_on, state, rows = body(varying(len(rounds), INT64), given)
        rounds.append(_as_rows(rows))
    return state, [nn.stack(rows) for rows in zip(*rounds, strict=True)]


def _as_node(
    body: Body,
    state: Sequence[Tensor],
    most: Tensor | None,
    starts: Tensor,
    sequences: Sequence[Tensor],
) -> tuple[Sequence[Tensor], list[Tensor]] | None:
    """None if the state changes its shape from one round to the next."""
    builder = LoopBuilder()
    number = builder.stand_in(TensorType((), INT64))
    carried = {builder.stand_in(x.stored_type): x for x in state}
    scanned = {builder.row_of(x): x for x in sequences}
    with stateless():
        goes_on, following, rows = body(number, [*carried, *scanned])
    if not _are_alike(list(carried), following):
        return None
    goes_on, results = _as_condition(goes_on).reshape(), [*following, *_as_rows(rows)]

    # With a count, no round has to wait for the one before it.
    count = most
    if not all(x.is_constant and x.fold() for x in (starts, goes_on)):
        next_values = dict(zip(carried, following, strict=True))
        firsts = {number: as_tensor(0, INT64), **carried}
        # On the side of a branch that is not taken, a bound may be anything.
        count = None if _predicates.get() else trip_count(goes_on, next_values, firsts)
        if count is not None:
            count = nn.where(starts, count if most is None else nn.minimum(count, most), 0)
    if count is not None:
        try:
            limit = maximum(extents_in(count)[0], 0)
        except NotConstantError:  # It differs between the rounds of a loop around this one.
            if rows or sequences:
                raise
        else:
            limits.check(limit, limits.MOST_ROUNDS, "rounds of a loop")
            return builder.run(carried, {number: iota(limit, INT64), **scanned}, results, limit)

    if most is not None:
        starts, goes_on = starts & (most > 0), goes_on & (number + 1 < most)
    # On the side of a branch that is not taken, it might never end.
    starts = functools.reduce(Tensor.__and__, _predicates.get(), starts)
    flag = builder.stand_in(TensorType((), BOOL))
    carried = {flag: starts.astype(BOOL), number: as_tensor(0, INT64), **carried}
    results = [goes_on.astype(BOOL), number + 1, *results]
    if not rows:
        return builder.run(carried, {}, results, None, is_conditional=True)[0][2:], []

    row_bytes = sum(typical(x.numel) * x.dtype.itemsize for x in rows)
    room = min(max(_FIRST_BYTES // max(row_bytes, 1), 1), _MOST_FIRST_ROWS)
    pieces, done = [], 0
    while True:
        last, stacks = builder.run(carried, {}, results, room, is_conditional=True)
        reached = read_count(last[1] - done)
        pieces.append([stack[:reached] for stack in stacks])
        if reached < room:
            return last[2:], [nn.concatenate(parts) for parts in zip(*pieces, strict=True)]
        carried, done = dict(zip(carried, last, strict=True)), done + room
        limits.check(done + 1, limits.MOST_ROUNDS, "rounds of a loop")
        room = min(_GROWTH * room, limits.MOST_ROUNDS - done)


def _are_alike(first: Sequence[Any], second: Sequence[Any]) -> bool:
    return len(first) == len(second) and all(
        isinstance(a, Tensor) and isinstance(b, Tensor) and a.stored_type == b.stored_type
        for a, b in zip(first, second, strict=True)
    )


def _is_number(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_constant and value.numel == 1
