"""Cases for the rows that only move data."""

from dataclasses import replace

import numpy as np

from support.layer_cases.oracles import laid_out
from support.layer_cases.table import ANY, LAYOUTS, NUMBERS, Q8, Data, F, case


def moving(*rows, definition, shape=(2, 3, 4, 6), types=ANY, **choices):
    @case(*rows, types=types, **choices)
    def _(make, **options):
        x, layout = make(*shape), options.pop("layout", "channels_first")
        results = definition(x.real, **options)
        if isinstance(results, list):
            return {"x": x}, [x.like(result) for result in results]
        return {"x": laid_out(x, layout)}, x.like(laid_out(results, layout))


def space_to_batch(x, block, padding):
    x = np.pad(x, ((0, 0), (0, 0), *padding))
    return np.concatenate([x[:, :, i :: block[0], j :: block[1]] for i, j in np.ndindex(block)])


def batch_to_space(x, block, crops):
    parts = np.split(x, block[0] * block[1])
    whole = np.zeros(np.multiply(parts[0].shape, (1, 1, *block)))
    for (i, j), part in zip(np.ndindex(block), parts, strict=True):
        whole[:, :, i :: block[0], j :: block[1]] = part
    (top, bottom), (left, right) = crops
    return whole[:, :, top : whole.shape[2] - bottom, left : whole.shape[3] - right]


def space_to_depth(x, block):
    return np.concatenate([x[:, :, i::block, j::block] for i, j in np.ndindex(block, block)], 1)


def depth_to_space(x, block):
    whole = np.zeros((len(x), x.shape[1] // block**2, x.shape[2] * block, x.shape[3] * block))
    for (i, j), part in zip(np.ndindex(block, block), np.split(x, block**2, 1), strict=True):
        whole[:, :, i::block, j::block] = part
    return whole


def channel_shuffle(x, groups, axis):
    size = x.shape[axis] // groups
    return x.take([group * size + i for i in range(size) for group in range(groups)], axis)


def pad(x, padding, mode, value):
    return np.pad(x, padding, mode, **({"constant_values": value} if mode == "constant" else {}))


SIDES = [((1, 1), (0, 3))]
moving("SpaceToBatchNd", definition=space_to_batch, block=[(2, 3)], padding=SIDES, layout=LAYOUTS)
moving(
    "BatchToSpaceNd",
    definition=batch_to_space,
    shape=(12, 3, 2, 3),
    block=[(2, 3)],
    crops=SIDES,
    layout=LAYOUTS,
)
moving("SpaceToDepth", definition=space_to_depth, block=[2], layout=LAYOUTS)
moving("DepthToSpace", definition=depth_to_space, shape=(2, 12, 2, 3), block=[2], layout=LAYOUTS)
moving(
    "ChannelShuffle",
    "CLChannelShuffleLayer",
    definition=channel_shuffle,
    shape=(2, 6, 2, 8),
    groups=[2],
    axis=(1, 3),
)
moving(
    "Pad",
    definition=pad,
    shape=(3, 4),
    padding=SIDES,
    mode=("constant", "reflect", "symmetric"),
    value=[1],
)
moving(
    "Permute",
    definition=lambda x, mapping: np.moveaxis(x, range(4), mapping),
    mapping=[(0, 3, 1, 2)],
)
moving(
    "Transpose",
    "CLPermute",
    definition=lambda x, mapping: x.transpose(mapping),
    mapping=[(0, 3, 1, 2)],
)
moving("CLTranspose", definition=lambda x: x.T, shape=(5, 9))
moving("CLCopy", definition=lambda x: x)
moving("CLFlattenLayer", definition=lambda x: x.reshape(2, 72))
moving("ReverseV2", definition=lambda x, axes: x[:, ::-1, :, ::-1], axes=[(1, -1)])
moving(
    "Slice",
    definition=lambda x, begin, size: x[1:2, 0:3, 1:3, 2:5],
    begin=[(1, 0, 1, 2)],
    size=[(1, 3, 2, 3)],
)
moving(
    "Splitter",
    definition=lambda x, sizes, axis: np.split(x, [1, 4], axis),
    shape=(6, 6),
    sizes=[(1, 3, 2)],
    axis=(0, 1),
)
moving(
    "Tile",
    definition=lambda x, multiples: np.tile(x, multiples),
    shape=(2, 3, 4),
    types=(*NUMBERS, "int64"),
    multiples=[(2, 1, 3)],
)


@case("Reshape", "CLReshapeLayer", types=ANY, shape=[(4, -1, 2)])
def reshape(make, shape):
    x = make(2, 3, 4)
    return {"x": x}, x.like(x.real.reshape(shape))


@case(
    "StridedSlice",
    types=ANY,
    settings=[
        {"masks": {}, "index": np.s_[1:2, 2:0:-1, -3:4:2]},
        {"masks": {"begin_mask": 0b101, "end_mask": 0b010}, "index": np.s_[:2, 2::-1, :4:2]},
        {"masks": {"shrink_axis_mask": 0b101}, "index": np.s_[1, 2:0:-1, -3]},
        {"masks": {"new_axis_mask": 1, "ellipsis_mask": 2}, "index": np.s_[None, ..., -3:4:2]},
    ],
)
def strided_slice(make, masks, index):
    x = make(2, 3, 4, 6)
    arguments = {"x": x, "begin": (1, 2, -3), "end": (2, 0, 4), "stride": (1, -1, 2)}
    return arguments, x.like(x.real[index])


def joining(*rows, definition):
    @case(*rows, types=ANY, settings=[{"axis": -1, "alike": True}, {"axis": 0, "alike": False}])
    def _(make, axis, alike):
        tensors = [make(2, 3, 4) for _ in range(3)]
        if alike:
            tensors = [replace(x, quantization=tensors[0].quantization) for x in tensors]
        joined = definition([x.real for x in tensors], axis)
        is_real = make.is_quantized and not alike
        return {"tensors": tensors}, joined if is_real else tensors[0].like(joined)


joining("Concat", "CLWidthConcatenateLayer", definition=np.concatenate)
joining("Stack", definition=np.stack)


@case("CLDepthConcatenateLayer", types=F)
def depth_concatenate(make):
    x, y = make(2, 2, 5, 6), make(2, 3, 3, 2)
    expected = np.zeros((2, 5, 5, 6))
    expected[:, :2], expected[:, 2:, 1:4, 2:4] = x.real, y.real
    return {"x": x, "y": y}, expected


PLAIN = (*F, "uint8", "int8", "int32", "int64", "bool")


@case("Constant", types=PLAIN)
def constant(make):
    array = make(3, 5)
    return {"array": array.stored}, array


@case("Fill", types=PLAIN, shape=[(2, 3)], value=[3.0])
def fill(make, shape, value):
    return {"dtype": make.kind}, np.full(shape, value, make.kind)


@case("Rank", types=ANY)
def rank(make):
    return {"x": make(2, 1, 3)}, np.array(3, np.int32)


@case("Gather", types=ANY, axis=(0, -1))
def gather(make, axis):
    x, indices = make(4, 3, 5), np.int32([[3, 0, 1], [1, 1, 2]])
    return {"x": x, "indices": Data(indices)}, x.like(x.real.take(indices, axis))


@case("GatherNd", types=NUMBERS, depth=(2, 3))
def gather_nd(make, depth):
    x, indices = (
        make(4, 3, 5),
        np.int32([[[3, 0, 4], [1, 2, 0]], [[0, 1, 1], [3, 2, 2]]])[..., :depth],
    )
    expected = np.array([[x.real[*point] for point in row] for row in indices])
    return {"x": x, "indices": Data(indices)}, x.like(expected)


COMBINE = {
    "replace": lambda _, new: new,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
}


@case(
    "ScatterNd",
    types=(*F, *Q8, "int32"),
    reduction=("replace", "add", "multiply", "maximum", "minimum"),
)
def scatter_nd(make, reduction, x=None):
    x = x or make(4, 3, 5)
    # One point comes twice, one counts from the end, and two lie outside.
    points = np.int32([[3, 0], [1, 2], [3, 0], [-4, -2], [1, 3], [-5, 0]])
    updates, expected = replace(make(6, 5), quantization=x.quantization), x.real
    for (i, j), update in zip(points, updates.real, strict=True):
        if -4 <= i < 4 and -3 <= j < 3:
            expected[i, j] = COMBINE[reduction](expected[i, j], update)
    is_real = make.is_quantized and reduction in ("add", "subtract", "multiply")
    arguments = {"x": x, "indices": Data(points), "updates": updates}
    return arguments, expected if is_real else x.like(expected)


case("ScatterNd Sub", types=(*F, *Q8, "int32"), reduction=["subtract"])(scatter_nd)


@case(
    "ScatterNd from a shape", types=(*F, "int32"), shape=[(4, 3, 5)], reduction=("replace", "add")
)
def scatter_into_zeros(make, shape, reduction):
    return scatter_nd(make, reduction, Data(np.zeros(shape, make.kind), is_constant=True))
