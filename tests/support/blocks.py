"""The parts of a mobile network's blocks, channels-last and with seeded weights."""

from clarinet import nn
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.passes import optimize
from clarinet.runtime.schedule import schedule
from support.arrays import Random
from support.harness import trace


def conv(x, filters, size=1, groups=1, **options):
    shape = filters, *[size] * (x.ndim - 2), x.extents[-1] // groups
    weights, bias = Random(filters)(*shape) / (size * shape[-1] ** 0.5), Random(1)(filters)
    options |= {"padding": size // 2, "groups": groups, "layout": "channels_last"}
    return nn.conv(x, weights.astype(x.dtype), bias.astype(x.dtype), **options)


def pooled(x, pool=nn.mean):
    return pool(x, tuple(range(1, x.ndim - 1)), keepdims=True)


def gate(pooled, hidden=6):
    return nn.sigmoid(conv(nn.silu(conv(pooled, hidden)), pooled.extents[-1]))


def excited(x, hidden=6):
    return x * gate(pooled(x), hidden)


def depthwise(x, size=3, **options):
    return nn.silu(conv(x, x.extents[-1], size, x.extents[-1], **options))


def launches(function, x, profile):
    """What would be launched. Nothing is built."""
    graph = optimize(trace(function, x), for_gpu=not profile.runs_items_in_turn)
    return schedule(graph, Emitter(profile), {}).steps


def kinds(launches):
    return [x.name.rpartition("_")[0] for x in launches]
