"""The kernels' own patterns: that each fires, and that what only looks like one does not."""

from dataclasses import replace

import numpy as np
import pytest
from support.arrays import Random
from support.harness import PROFILES, Case, check_cases, needs_groups_of, trace

from clarinet import nn
from clarinet.ir.tensor import elementwise
from clarinet.kernels.codegen.peephole import with_peepholes
from clarinet.kernels.fusion.patterns import find_units
from clarinet.passes import optimize

random = Random()
TENSOR_CORES = replace(PROFILES["desktop"], has_tensor_cores=True)


def units(function, x, profile):
    """The modules that would emit them."""
    graph = optimize(trace(function, x))
    found = set(find_units(graph, profile, ()).values())
    return sorted(unit.try_to_emit.__module__.rpartition(".")[2] for unit in found)


def each(table):
    return pytest.mark.parametrize(("fires", "function"), table.values(), ids=table)


def conv(x, *shape, **options):
    return nn.conv(x, Random(1)(*shape) / 4, layout="channels_last", **options)


def depthwise(x):
    return nn.relu(conv(x, 16, 3, 3, 1, groups=16, padding=1))


def pointwise(x, **options):
    return conv(x, 16, 1, 1, 16, **options)


IMAGE = random(1, 4, 24, 16)
SEPARABLE = {
    "plain": (True, lambda x: pointwise(depthwise(x))),
    "dilated, which is no change": (True, lambda x: pointwise(depthwise(x), dilation=2)),
    "residuals": (True, lambda x: pointwise(depthwise(x) - x) - x),
    "strided": (False, lambda x: pointwise(depthwise(x), stride=(1, 2))),
    "padded": (False, lambda x: pointwise(depthwise(x), padding=((0, 1), 0))),
    "a wider window": (False, lambda x: conv(depthwise(x), 16, 1, 2, 16)),
    "grouped": (False, lambda x: conv(depthwise(x), 16, 1, 1, 8, groups=2)),
    "two channels a filter": (False, lambda x: conv(conv(x, 8, 3, 1, 2, groups=8), 16, 1, 1, 8)),
    "the other order": (False, lambda x: depthwise(pointwise(x))),
    "flipped between": (False, lambda x: pointwise(depthwise(x)[..., ::-1])),
    "the middle is added": (False, lambda x: pointwise(y := depthwise(x)) + y),
    "the middle is an output": (False, lambda x: [pointwise(y := depthwise(x)), y]),
}


@pytest.mark.parametrize(
    ("profile", "unit"), [("desktop", "separable_local"), ("cpu", "separable_registers")]
)
@each(SEPARABLE)
def test_a_separable_convolution(fires, function, profile, unit):
    assert (unit in units(function, IMAGE, PROFILES[profile])) == fires


def two_filters_a_channel(x):
    return conv(conv(x, 32, 3, 1, 1, groups=16), 16, 1, 1, 32)


def test_only_the_kernel_for_cpus_takes_several_filters_a_channel():
    assert units(two_filters_a_channel, IMAGE, PROFILES["cpu"]) == ["separable_registers"]
    assert not units(two_filters_a_channel, IMAGE, PROFILES["desktop"])


@each(
    {
        "plain": (True, lambda x: conv(-x, 8, 3, 3, 3)),
        "through a view": (True, lambda x: conv((-x)[:, ::2], 8, 3, 3, 3)),
        "float32": (False, lambda x: conv(x.astype("float32"), 8, 3, 3, 3)),
        "grouped": (False, lambda x: conv(-x, 6, 3, 3, 1, groups=3)),
        "more channels": (False, lambda x: conv((-x).reshape(1, 8, 4, 6), 8, 3, 3, 6)),
        "after a pool": (
            False,
            lambda x: conv(-nn.max_pool(x, 2, layout="channels_last"), 8, 3, 3, 3),
        ),
        "as the weights": (False, lambda x: nn.conv(x, -x, layout="channels_last")),
        "the map is an output": (False, lambda x: [conv(y := -x, 8, 3, 3, 3), y]),
        "the map is added": (False, lambda x: conv(y := -x, 3, 1, 1, 3) + y),
    }
)
def test_the_first_layer(fires, function):
    x = random(1, 8, 8, 3, dtype="f2")
    assert ("first_layer" in units(function, x, TENSOR_CORES)) == fires


def peak(x, axis=-1):
    return nn.max(x, axis, keepdims=True)


SMALL = {
    "rows": (True, lambda x: x - peak(x)),
    "columns": (True, lambda x: x[:, :3] - peak(x[:, :3], 0)),
    "views between": (True, lambda x: (y := -x)[::-1] - peak(y.transpose(), 0).transpose()),
    "bytes between": (True, lambda x: x - peak((x * 99).astype("int8") * 3)),
    "booleans between": (True, lambda x: nn.where((x > 0)[::-1], x, peak(x))),
    "gathers from a step": (True, lambda x: nn.take(-x, (x[0] * 40).astype("int32"), 1)),
    "many rows": (False, lambda x: x - peak(x, 0)),
    "a step is an output": (False, lambda x: [x - (y := peak(x)), y]),
    "a step's view is an output": (False, lambda x: [x - (y := peak(x)), y[::-1]]),
    "a large result": (False, lambda x: nn.tile(x, (1, 64)) - peak(x)),
    "nothing to reduce": (False, lambda x: x - nn.sum(x[:, :0], -1, keepdims=True)),
}
ROWS = random(3, 33)


@each(SMALL)
def test_small_steps(fires, function):
    assert ("single_group" in units(function, ROWS, PROFILES["desktop"])) == fires


def shifted(x, bits=3):
    return elementwise("rounding_shift", x, bits)


EXTREMES = np.int32([-(2**31), -(2**31) + 1, -99, -12, -4, -1, 0, 1, 4, 12, 2**31 - 2, 2**31 - 1])
SPELLINGS = {
    "rectified_shift": {
        "plain": (True, lambda x: nn.maximum(shifted(x) + 5, 5)),
        "negative": (True, lambda x: nn.maximum(shifted(x, 31) + -128, -128)),
        "another bound": (False, lambda x: nn.maximum(shifted(x) + 5, 4)),
        "minimum": (False, lambda x: nn.minimum(shifted(x) + 5, 5)),
        "subtracted": (False, lambda x: nn.maximum(shifted(x) - 5, 5)),
        "a plain shift": (False, lambda x: nn.maximum((x >> 3) + 5, 5)),
        "wider": (False, lambda x: nn.maximum(shifted(x.astype("int64")) + 5, 5)),
    },
    "at_least": {
        "plain": (True, lambda x: nn.maximum(x / x, 0)),
        "infinite": (True, lambda x: nn.maximum(x / x, -np.inf)),
        "NaN": (False, lambda x: nn.maximum(x / 2, np.nan)),
        "the number first": (False, lambda x: nn.maximum(0, x / x)),
        "of two tensors": (False, lambda x: nn.maximum(x / 2, x / x)),
    },
}


@pytest.mark.parametrize(
    ("operation", "label"), [(name, label) for name, table in SPELLINGS.items() for label in table]
)
def test_a_cheaper_spelling(operation, label):
    fires, function = SPELLINGS[operation][label]
    (node,) = optimize(trace(function, EXTREMES)).nodes
    terms = with_peepholes(node.primitive.expression).terms
    assert any(getattr(term, "operation", None) == operation for term in terms) == fires


@pytest.mark.sweep
@pytest.mark.parametrize("profile", ["cpu", "desktop"])
def test_on_the_device(profile):
    needs_groups_of(256)
    tables = [(SEPARABLE, IMAGE), (SMALL, ROWS), *((x, EXTREMES) for x in SPELLINGS.values())]
    cases = [Case(label, f, [x]) for table, x in tables for label, (_, f) in table.items()]
    check_cases([*cases, Case("two filters a channel", two_filters_a_channel, [IMAGE])], profile)
