"""The graphs for which `samples/tuning-v1-every-choice.json` has results."""

from dataclasses import replace

import numpy as np

from clarinet import nn, vision
from clarinet.ir.node import computing_in
from clarinet.nn import sequential
from support.harness import PROFILES, trace

TENSOR_CORES = replace(PROFILES["desktop"], has_tensor_cores=True, local_memory=48 << 10)
HALF_SUMS = replace(PROFILES["mobile"], has_half_arithmetic=True)


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def separable(x):
    x = nn.conv(x, ones(16, 1, 3, 3), padding=1, groups=16)
    return nn.conv(x, ones(16, 16, 1, 1))


def attention(x):
    with computing_in("fp16"):
        return nn.matmul(nn.softmax(nn.matmul(x + 1, (x * 2).transpose(0, 2, 1))), x * 3)


def product_in_half(x):
    with computing_in("fp16"):
        return nn.matmul(nn.matmul(x + 1, ones(x.shape[1], 64)), ones(64, 32))


def graphs():
    """Each with the profile under which it was tuned."""
    cpu, desktop = PROFILES["cpu"], PROFILES["desktop"]
    listed = [
        (cpu, lambda x: nn.conv(x, ones(16, 16, 3, 3), padding=1), ones(1, 16, 20, 20)),
        (cpu, separable, ones(1, 16, 32, 32)),
        (cpu, lambda x: nn.conv(x, ones(8, 1, 3, 3), groups=8), ones(1, 8, 12, 12)),
        (cpu, lambda x: sequential.top_k(x, 5)[1], ones(2, 99)),
        (cpu, lambda x: vision.canny(x, 20, 60), ones(40, 50, dtype="uint8")),
        (cpu, lambda x: nn.l2_normalize(x), ones(7, 40, dtype="float16")),
        (desktop, lambda x: nn.matmul(x, ones(768, 96)), ones(128, 768)),
        (desktop, separable, ones(1, 16, 14, 14)),
        (desktop, lambda x: nn.argmax(x, 0), ones(300, 3)),
        (TENSOR_CORES, attention, ones(2, 70, 32)),
        (TENSOR_CORES, product_in_half, ones(100, 128)),
        (HALF_SUMS, product_in_half, ones(9, 96)),
    ]
    return [(profile, trace(function, x)) for profile, function, x in listed]
