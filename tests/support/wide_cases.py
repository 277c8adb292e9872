"""Cases in int64, for devices that have no such type."""

from functools import partial

import numpy as np

from clarinet import nn
from clarinet.ir.tensor import as_tensor, elementwise
from clarinet.nn.arguments import as_window
from clarinet.nn.integer.pairs import ON_PAIRS
from clarinet.nn.integer.products import conv_sums, matmul_sums
from support.harness import Case

INT64 = np.dtype("int64")
# Either side of the ends of both words, and of a float's midpoint with one far bit that decides.
_SIZES = [0, 1, 7, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**40 + 2**16, 2**62 + 2**38 + 1, 2**63 - 1]
EDGES = np.array([*_SIZES, *(-n for n in _SIZES[1:]), -(2**63)])
NARROW = np.int32([0, 1, -1, 7, -7, 100, 2**31 - 1, -(2**31)])


def each_with_each(*values):
    return [x.ravel() for x in np.meshgrid(*values)]


def operation(name):
    if name in ("negative", "abs", "not"):
        operands = [EDGES]
    elif "shift" in name:
        operands = each_with_each(EDGES, [0, 1, 16, 31, 32, 33, 47, 63])
    else:
        operands = each_with_each(*[[True, False]] * (name == "where"), EDGES, EDGES)
    return Case(name, partial(elementwise, name), operands)


def arithmetic():
    def of_narrow(name, a, b):
        return elementwise(name, a.astype(INT64), b.astype(INT64))

    floats = np.float32([*EDGES, 0.9, -2.5, 1e30, -np.inf, np.nan, 3e9])
    targets = "bool", "int8", "uint16", "int32", "uint32", "float32"
    sources = [floats, *(EDGES.astype(dtype) for dtype in targets[:-1])]
    return [
        *map(operation, ON_PAIRS),
        *(
            Case(x, partial(of_narrow, x), each_with_each(NARROW, NARROW))
            for x in ("divide", "fmod")
        ),
        Case("from int64", lambda x: [x.astype(dtype) for dtype in targets], [EDGES]),
        Case("to int64", lambda *xs: [x.astype(INT64) for x in xs], sources),
        Case("constants", lambda x: x[:, None] * EDGES + np.int64([5] * 20) - 2**40, [EDGES]),
    ]


def movement():
    table = EDGES.reshape(4, 5)
    return [
        Case("as it is", lambda x: [x, x.transpose().reshape(10, 2)[1::3]], [table]),
        Case("joined", lambda x: nn.concatenate([x, -x, as_tensor(table)], 1), [table]),
        Case("padded", lambda x: nn.pad(x, [(1, 2), (0, 1)], value=-(2**40)), [table]),
        Case("gathered", lambda x, i: [nn.take(x, i), nn.take(x.astype("int8"), i)], [EDGES] * 2),
        Case("reduced", lambda x: [f(x, 1) for f in (nn.sum, nn.max, nn.min)], [table]),
        Case("argmax", lambda x: nn.argmax(x, 1), [table.astype("int8")]),
    ]


def products():
    """Of the largest 16-bit factors, whose sums do and do not fit in 32 bits."""
    cases = []
    for channels in (8, 1100):
        x = np.full((1, 2, 2, channels), -32768, np.int16)
        x[0, 0] = np.random.default_rng(0).integers(-32768, 32768, (2, channels))
        weights = as_tensor(np.int8([[[[-128] * channels] * 2], [[[127] * channels] * 2]]))
        window = as_window((2, 2), (1, 2), 1, 1, "same")

        def both(x, weights=weights, window=window):
            return (
                conv_sums(x, -300, weights, window, 1, sum_type=INT64),
                matmul_sums(x, 0, weights[:, 0, 0].transpose(), sum_type=INT64),
            )

        cases.append(Case(f"{channels} channels", both, [x]))
    return cases
