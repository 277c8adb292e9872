"""Weights in slabs."""

import gc
from dataclasses import replace

import numpy as np
import pytest
from support.arrays import Random
from support.harness import Case, check_cases, hardware, trace

from clarinet import nn
from clarinet.kernels.targets.families import CPU, DESKTOP_GPU
from clarinet.runtime.assembly import likely_buffers
from clarinet.runtime.executable import Weight
from clarinet.runtime.weights import SharedWeights

CONTENTS = {key: np.full(n, n % 251, np.uint8) for key, n in {"a": 300, "b": 7, "c": 900}.items()}


@pytest.fixture
def context(monkeypatch):
    monkeypatch.setattr(hardware().open(), "shares_host_memory", False)
    return hardware().open()


def uploaded(weights, keys, contents=CONTENTS):
    return weights.upload([Weight(x, CONTENTS[x].nbytes) for x in keys], contents.__getitem__)


def test_a_slab_holds_as_many_weights_as_fit(context):
    regions = uploaded(SharedWeights(context, 1024, DESKTOP_GPU), "abc")
    assert regions["a"].buffer is regions["b"].buffer is not regions["c"].buffer
    for key, (buffer, offset) in regions.items():
        stored = context.read(buffer, CONTENTS[key].size, np.dtype(np.uint8), offset)
        assert offset % 256 == 0 and np.array_equal(stored, CONTENTS[key])


@pytest.mark.parametrize("is_persistent", [False, True])
def test_in_the_hosts_memory_only_a_persistent_kernel_gets_slabs(monkeypatch, is_persistent):
    context, profile = hardware().open(), replace(CPU, has_persistent_kernel=is_persistent)
    monkeypatch.setattr(context, "shares_host_memory", True)
    monkeypatch.setattr("clarinet.runtime.weights.SMALL_WEIGHT_BYTES", 500)
    regions = uploaded(SharedWeights(context, 4096, profile), "acb")
    assert len({id(x.buffer) for x in regions.values()}) == 3 - is_persistent
    for key, (buffer, offset) in regions.items():
        stored = context.read(buffer, CONTENTS[key].size, np.dtype(np.uint8), offset)
        assert np.array_equal(stored, CONTENTS[key])


def test_a_weight_is_shared_for_as_long_as_it_is_held(context):
    weights = SharedWeights(context, 4096, DESKTOP_GPU)
    first = uploaded(weights, "ab")
    assert uploaded(weights, "bc", {"c": CONTENTS["c"]})["b"] == first["b"]
    del first
    gc.collect()
    with pytest.raises(KeyError, match="b"):
        uploaded(weights, "b", {})


def test_bundled_constants_are_found_within_a_slab(context):
    a, b, c, d, e = Random()(5, 16)

    def layers(x):
        return nn.softmax(x * e) * a + b, nn.softmax(x * d + e) * c + a * x + b

    built = check_cases([Case("layers", layers, [Random()(3, 16)])], "desktop", cheap_buffers=1)
    assert sum("bundle" in step.source for step in built.steps) > 1


def test_a_large_weight_is_likely_to_take_a_buffer_and_a_broadcast_is_not():
    x, weight, bias = Random()(200, 200), Random()(200, 200), Random()(200)
    plain = likely_buffers(trace(lambda x: x * x, x))
    assert likely_buffers(trace(lambda x: x * x + bias, x)) == plain
    assert likely_buffers(trace(lambda x: x @ weight + bias, x)) == plain + 1
