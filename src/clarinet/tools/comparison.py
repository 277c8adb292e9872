"""Finding the first node at which two devices or precisions part ways."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from clarinet.errors import InputError
from clarinet.ir.types import Array, Precision
from clarinet.runtime.device import DeviceLike
from clarinet.session import Session
from clarinet.session.layers import LayerOutput
from clarinet.session.session import AnyModel, open_session, recipe_of
from clarinet.tools.outputs import as_arrays
from clarinet.tools.recording import Feed, on_host
from clarinet.tools.reports import Report
from clarinet.tools.seeded import seeded_inputs

TOLERANCES = {"fp32": 2e-4, "tf32": 2e-2, "fp16": 2e-2}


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

    A tensor departs if its relative L2 error is above `tolerance`: by default 2e-4, or 2e-2 if
    either side is in less than fp32.
    """
    source, ours = recipe_of(model, **options)
    _, theirs = recipe_of(
        source, **vars(ours) | {"device": against, "precision": against_precision}
    )
    if tolerance is None:
        tolerance = max(TOLERANCES[x.precision] for x in (ours, theirs))
    elif not tolerance >= 0:
        raise InputError(f"tolerance has to be 0 or more, not {tolerance}")

    with open_session(source, ours) as session, open_session(source, theirs) as other:
        feed = on_host(seeded_inputs(session.get_inputs(), feed))
        outputs = _outputs(session, other, feed)
        layers = _layers(session, other, feed)

    first = next((x for x in (*layers, *outputs) if x.relative_l2 > tolerance), None)
    sides = [f"{x.device.name} in {y.precision}" for x, y in ((session, ours), (other, theirs))]
    return Comparison(sides, tolerance, first is None, first, layers, outputs)


def _outputs(session: Session, other: Session, feed: Feed) -> list[Difference]:
    def arrays_of(side: Session) -> dict[str, Array]:
        values = side.run(None, feed)  # First, since only a run names a function's outputs.
        return as_arrays(side.get_outputs(), values)

    found, expected = arrays_of(session), arrays_of(other)
    # Sequences may differ in length.
    errors = dict.fromkeys(found | expected, (math.inf, math.inf))
    errors |= {name: errors_of(x, expected[name]) for name, x in found.items() if name in expected}
    return [Difference(name, None, None, *pair) for name, pair in errors.items()]


def _layers(session: Session, other: Session, feed: Feed) -> list[Difference]:
    expected: dict[str, Array] = {}
    differences = []

    def check(layer: LayerOutput) -> None:
        # Sides that have taken different branches need not make the same tensors.
        if (wanted := expected.pop(layer.name, None)) is not None:
            errors = errors_of(layer.array, wanted)
            differences.append(Difference(layer.name, layer.node, layer.operator, *errors))

    session.reset()
    other.reset()
    other.run(None, feed, debug=lambda layer: expected.update({layer.name: layer.array}))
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
