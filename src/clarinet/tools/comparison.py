"""Finding the first node at which two devices, precisions or engines part ways."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clarinet.errors import InputError
from clarinet.ir.types import Array, Precision
from clarinet.runtime.device import DeviceLike
from clarinet.session import Session, inputs
from clarinet.session.layers import LayerOutput
from clarinet.session.options import Options
from clarinet.session.recipes import AnyModel, model_of, open_session, recipe_of, source_of
from clarinet.tools.engines import ENGINES, Engine
from clarinet.tools.outputs import as_arrays
from clarinet.tools.recording import Feed, on_host
from clarinet.tools.reports import Report
from clarinet.tools.seeded import seeded_inputs

TOLERANCES = {"fp32": 2e-4, "tf32": 2e-2, "fp16": 2e-2}

_TURNS, _RUNS_PER_TURN, _SECONDS_PER_TURN = 3, 100, 0.5
# After a run, an engine's threads spin for a while, on the cores that the other side needs.
_SECONDS_TO_SETTLE = 0.1


@dataclass(frozen=True)
class Difference:
    """Both errors are infinite if shapes or strings differ, or the places of NaN and infinity."""

    tensor: str
    node: str | None
    operator: str | None
    relative_l2: float
    largest: float


@dataclass(frozen=True)
class Comparison(Report):
    sides: list[str]
    tolerance: float
    agrees: bool
    first_departure: Difference | None
    layers: list[Difference]
    outputs: list[Difference]
    """Of an ordinary run. Asking for the layers keeps them from being fused."""
    usual_outputs: list[Difference] = field(default_factory=list)
    """Against another engine with its usual optimizations, which the other lists are without."""
    milliseconds: list[float] = field(default_factory=list)
    """Of a run on either side, if the other is an engine."""


def compare(
    model: AnyModel,
    feed: Feed | None = None,
    *,
    against: DeviceLike = "reference",
    against_precision: Precision = "fp32",
    tolerance: float | None = None,
    **options: Any,
) -> Comparison:
    """Runs the model as `options` say, and on the device `against` in `against_precision`.

    `against` may also be the engine "onnxruntime" or "litert". Then both sides are timed too.

    A tensor departs if its relative L2 error is above `tolerance`: by default 2e-4, or 2e-2 if
    either side is in less than fp32.
    """
    source, ours = recipe_of(model, **options)
    engine = ENGINES.get(against.lower()) if isinstance(against, str) else None
    if engine and (callable(source) or against_precision != "fp32"):
        raise InputError("another engine needs a model's file, and runs it in its own precision")
    _, theirs = recipe_of(
        source, **vars(ours) | {"device": against, "precision": against_precision}
    )
    if tolerance is None:
        tolerance = max(TOLERANCES[x.precision] for x in (ours, theirs))
    elif not tolerance >= 0:
        raise InputError(f"tolerance has to be 0 or more, not {tolerance}")

    if engine:
        with open_session(source, ours) as session:
            return _with_engine(session, ours, engine, feed, tolerance)
    with open_session(source, ours) as session, open_session(source, theirs) as other:
        feed = on_host(seeded_inputs(session.get_inputs(), feed))
        outputs = _outputs(session, other, feed)
        layers = _layers(session, feed, _every_layer(other, feed))

    first = next((x for x in (*layers, *outputs) if x.relative_l2 > tolerance), None)
    sides = [f"{x.device.name} in {y.precision}" for x, y in ((session, ours), (other, theirs))]
    return Comparison(sides, tolerance, first is None, first, layers, outputs)


def _with_engine(
    session: Session, options: Options, kind: type[Engine], given: Feed | None, tolerance: float
) -> Comparison:
    """The outputs decide. Only if one departs are the layers compared, to find the cause."""
    model, declared = source_of(session)(), session.get_outputs()
    plain, usual = (kind(model, options.signature, is_plain=x) for x in (True, False))
    given = on_host(seeded_inputs(session.get_inputs(), given))
    feed = inputs.checked_values(model_of(session), given, session.device)
    found = as_arrays(declared, session.run(None, feed))
    outputs, usual_outputs = (
        _differences(found, as_arrays(declared, side.run(feed))) for side in (plain, usual)
    )
    milliseconds = _milliseconds([lambda: session.run(None, feed), lambda: usual.run(feed)])
    layers, first = [], None
    if any(x.relative_l2 > tolerance for x in outputs):
        layers = _layers(session, feed, plain.layers(feed, list(_every_layer(session, feed))))
        first = next(x for x in (*layers, *outputs) if x.relative_l2 > tolerance)
    sides = [f"{session.device.name} in {options.precision}", usual.name]
    return Comparison(
        sides, tolerance, first is None, first, layers, outputs, usual_outputs, milliseconds
    )


def _milliseconds(sides: Sequence[Callable[[], object]]) -> list[float]:
    """Medians. The sides take turns, so that a drift touches both alike."""
    seconds: list[list[float]] = [[] for _ in sides]
    for _ in range(_TURNS):
        for run, times in zip(sides, seconds, strict=True):
            time.sleep(_SECONDS_TO_SETTLE)
            run()
            turn: list[float] = []
            while len(turn) < _RUNS_PER_TURN and sum(turn) < _SECONDS_PER_TURN:
                start = time.perf_counter()
                run()
                turn.append(time.perf_counter() - start)
            times += turn
    return [statistics.median(x) * 1e3 for x in seconds]


def _outputs(session: Session, other: Session, feed: Feed) -> list[Difference]:
    def arrays_of(side: Session) -> dict[str, Array]:
        values = side.run(None, feed)  # First, since only a run names a function's outputs.
        return as_arrays(side.get_outputs(), values)

    return _differences(arrays_of(session), arrays_of(other))


def _differences(found: dict[str, Array], expected: dict[str, Array]) -> list[Difference]:
    # Sequences may differ in length.
    errors = dict.fromkeys(found | expected, (math.inf, math.inf))
    errors |= {name: errors_of(x, expected[name]) for name, x in found.items() if name in expected}
    return [Difference(name, None, None, *pair) for name, pair in errors.items()]


def _every_layer(session: Session, feed: Feed) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    session.reset()
    session.run(None, feed, debug=lambda layer: arrays.update({layer.name: layer.array}))
    return arrays


def _layers(session: Session, feed: Feed, expected: dict[str, Array]) -> list[Difference]:
    differences = []

    def check(layer: LayerOutput) -> None:
        # Sides that have taken different branches need not make the same tensors.
        if (wanted := expected.pop(layer.name, None)) is not None:
            errors = errors_of(layer.array, wanted)
            differences.append(Difference(layer.name, layer.node, layer.operator, *errors))

    session.reset()
    session.run(None, feed, debug=check)
    return differences


def errors_of(found: Array, expected: Array) -> tuple[float, float]:
    if found.shape != expected.shape:
        return math.inf, math.inf
    if found.dtype.kind == "U":
        return (0.0, 0.0) if np.array_equal(found, expected) else (math.inf, math.inf)
    a, b = found.astype(np.float64), expected.astype(np.float64)
    is_finite = np.isfinite(a) & np.isfinite(b)
    if not np.array_equal(a[~is_finite], b[~is_finite], equal_nan=True):
        return math.inf, math.inf
    gaps = np.abs(a[is_finite] - b[is_finite])
    if not (largest := float(gaps.max(initial=0))):
        return 0.0, 0.0
    # Over the largest gap, so that no square overflows.
    with np.errstate(over="ignore", divide="ignore"):
        return float(
            np.linalg.norm(gaps / largest) / np.linalg.norm(b[is_finite] / largest)
        ), largest
