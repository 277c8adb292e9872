"""Networks for the layers and options that came after pyarmnn 20.08."""

from support.armnn import layers
from support.armnn.layers import BATCH, BOTH, FEATURES, PADS, SHAPE, UNITS, lstm_tensors
from support.armnn.making import collector

# Arm NN 23.08 has run these, for the samples.
CASES = []
case = collector(CASES)
# These are newer still, or it computes them in another way than its OpenCL back end.
NEWEST = []
newest = collector(NEWEST)

TYPES, VOLUMES = "float32 int8", "NCDHW NDHWC"
DEPTH = {"PadFront": 1, "PadBack": 0, "StrideX": 3, "StrideY": 2, "StrideZ": 1, **PADS}


@case("Add Div Maximum Minimum Mul Power SqDiff Sub", TYPES)
@newest("FloorDiv", "float32 int32")
def binary(m, name):
    descriptor = m.descriptor("ElementwiseBinary", Operation=f"BinaryOperation_{name}")
    inputs = [m.input((2, 1, 4), low=0.1 if name == "Power" else -3.5), m.input((3, 4), low=0.6)]
    m.layer("ElementwiseBinary", [descriptor], inputs, m.result(SHAPE))


@case("Ceil Log Sin", "float32")
@case("LogicalNot", "bool")
def later_unary(m, name):
    descriptor = m.descriptor("ElementwiseUnary", Operation=f"UnaryOperation_{name}")
    x = m.input(SHAPE, low=0.1 if name == "Log" else -3.5)
    m.layer("ElementwiseUnary", [descriptor], [x], m.info(SHAPE))


@newest(types="float32")
def gelu(m):
    layers.activation(m, "Gelu")


@case("LogicalAnd LogicalOr", "bool")
def logical(m, name):
    descriptor = m.descriptor("LogicalBinary", Operation=f"LogicalBinaryOperation_{name}")
    m.layer("LogicalBinary", [descriptor], [m.input(SHAPE), m.input((1, 3, 4))], m.info(SHAPE))


@case("float32 int32", "float16 uint8")
def cast(m, target):
    m.layer("Cast", [], [m.input(SHAPE, 0, 3)], m.info(SHAPE, target))


@case("Max Mean Min Prod Sum", TYPES)
def reduce(m, name):
    members = {"vAxis": [0, 2], "KeepDims": name == "Max"}
    descriptor = m.descriptor("Reduce", ReduceOperation=f"ReduceOperation_{name}", **members)
    output = m.result((1, 3, 1) if name == "Max" else [3])
    m.layer("Reduce", [descriptor], [m.input(SHAPE, -1.5, 1.5)], output)


@case(types=TYPES, layouts=VOLUMES)
def convolution_3d(m):
    descriptor = m.descriptor("Convolution3d", DilationZ=2, **DEPTH)
    x, weights = m.input(m.image(1, 2, 4, 5, 5)), m.tensor((2, 3, 2, 2, 4))
    m.product("Convolution3d", descriptor, x, weights, m.bias(4), m.result(m.image(1, 4, 3, 2, 3)))


@case("Average L2 Max", "float32", VOLUMES)
def pooling_3d(m, kind):
    window = {"PoolDepth": 2, "PoolHeight": 3, "PoolWidth": 4}
    descriptor = m.descriptor("Pooling3d", PoolType=f"PoolingAlgorithm_{kind}", **window, **DEPTH)
    x, output = m.input(m.image(1, 2, 3, 5, 5)), m.info(m.image(1, 2, 3, 2, 2))
    m.layer("Pooling3d", [descriptor], [x], output)


@case("Convolution2d DepthwiseConvolution2d", "int8", BOTH)
def scale_per_channel(m, kind):
    def scaled(shape, axis, data_type, dtype, scales):
        info = m.ann.TensorInfo(shape, data_type, isConstant=True)
        values = m.values(info, dtype, -100, 100)
        info.SetQuantizationScales(scales)
        info.SetQuantizationDim(axis)
        return m.ann.ConstTensor(info, values)

    shape, axis = (m.image(4, 2, 3, 2), 0) if kind == "Convolution2d" else ((1, 3, 2, 4), 3)
    scales = [0.01, 0.003, 0.02, 0.005]
    weights = scaled(shape, axis, m.ann.DataType_QSymmS8, "int8", scales)
    bias = scaled([4], 0, m.ann.DataType_Signed32, "int32", [x / 31 for x in scales])
    x, output = m.input(m.image(1, 2, 4, 4)), m.result(m.image(1, 4, 2, 3))
    m.product(kind, m.descriptor(kind), x, weights, bias, output)


@case(types=TYPES)
def weights_from_an_input(m):
    descriptor = m.descriptor("FullyConnected", ConstantWeights=False)
    m.layer(
        "FullyConnected", [descriptor], [m.input((2, 4)), m.input((4, 3))], m.result((2, 3), 20)
    )


@case("plain transposed", TYPES, BOTH)
def batch_matmul(m, form):
    is_transposed, layout = form == "transposed", f"DataLayout_{m.layout}"
    members = {"TransposeX": is_transposed, "DataLayoutX": layout, "DataLayoutY": layout}
    x = m.input(m.image(1, 2, 4, 3) if is_transposed else m.image(1, 2, 3, 4))
    inputs, output = [x, m.input(m.image(1, 2, 4, 5))], m.result(m.image(1, 2, 3, 5), 20)
    m.layer("BatchMatMul", [m.descriptor("BatchMatMul", **members)], inputs, output)


@case("Reflect Symmetric", TYPES)
def mirror(m, mode):
    descriptor = m.descriptor("Pad", [(0, 1), (2, 0), (1, 1)], PaddingMode=f"PaddingMode_{mode}")
    m.layer("Pad", [descriptor], [m.input(SHAPE)], m.info((3, 5, 6)))


@case(types=TYPES)
def transpose(m):
    descriptor = m.ann.TransposeDescriptor(m.ann.PermutationVector((1, 2, 0)))
    m.layer("Transpose", [descriptor], [m.input(SHAPE)], m.info((3, 4, 2)))


@case(types=TYPES)
def channel_shuffle(m):
    descriptor = m.ann.ChannelShuffleDescriptor(2, 1)
    m.layer("ChannelShuffle", [descriptor], [m.input((2, 6, 2, 1))], m.info((2, 6, 2, 1)))


@case(types=TYPES)
def tile(m):
    m.layer("Tile", [m.ann.TileDescriptor([2, 1, 3])], [m.input(SHAPE)], m.info((4, 3, 12)))


@case("constant given", TYPES)
def reverse(m, form):
    x = m.input(SHAPE)
    axes = (
        m.integers([0, -1]) if form == "constant" else m.input([2], dtype="int32", values=[1, -1])
    )
    m.layer("ReverseV2", [], [x, axes], m.info(SHAPE))


@case(types=TYPES)
def gather_along(m):
    inputs = [m.input(SHAPE), m.integers([2, 0])]
    m.layer("Gather", [m.ann.GatherDescriptor(1)], inputs, m.info((2, 2, 4)))


@case(types=TYPES)
def gather_nd(m):
    m.layer("GatherNd", [], [m.input(SHAPE), m.integers([[1, 2], [0, 1]])], m.info((2, 4)))


@case(types="float32")
def shape(m):
    m.layer("Shape", [], [m.input(SHAPE)], m.info([3], "int32"))


@newest("Add Max Min Mul Sub Update zeros", "float32")
def scatter_nd(m, name):
    function = f"ScatterNdFunction_{'Update' if name == 'zeros' else name}"
    descriptor = m.descriptor("ScatterNd", Function=function, InputEnabled=name != "zeros")
    x = m.integers(SHAPE) if name == "zeros" else m.input(SHAPE)
    inputs = [x, m.integers([[1, 2], [0, 1]]), m.input((2, 4))]
    m.layer("ScatterNd", [descriptor], inputs, m.info(SHAPE))


@case("cifg peephole_projection_norm_time", "float32")
def sequence_lstm(m, form):
    params = m.ann.LstmInputParams()
    flags, width = lstm_tensors(m, params, form, m.tensor, m.tensor, m.tensor)
    flags |= {"ActivationFunc": 4, "ClippingThresCell": 2.0, "TimeMajor": "time" in form}
    steps = (3, BATCH) if "time" in form else (BATCH, 3)
    inputs = [m.input((*steps, FEATURES)), m.input((BATCH, width)), m.input((BATCH, UNITS))]
    outputs = m.info((BATCH, width)), m.info((BATCH, UNITS)), m.info((*steps, width))
    descriptor = m.descriptor("UnidirectionalSequenceLstm", **flags)
    m.layer("UnidirectionalSequenceLstm", [descriptor, params], inputs, *outputs)


# Without a layer norm, Arm NN's reference leaves the biases out.
@case("cifg_norm peephole_projection_norm", "int8")
@newest("cifg", "int8")
def int8_lstm(m, form):
    def symmetric(data_type, dtype, scale):
        def make(shape):
            info = m.ann.TensorInfo(shape, data_type, scale, isConstant=True)
            return m.ann.ConstTensor(info, m.values(info, dtype, -0.9, 0.9))

        return make

    params, state, cell = (
        m.ann.LstmInputParams(),
        {"scale": 1 / 120, "offset": 0},
        {"scale": 2**-12},
    )
    matrix = symmetric(m.ann.DataType_QSymmS8, "int8", 1 / 127)
    vector = symmetric(m.ann.DataType_QSymmS16, "int16", 2**-15)
    bias = symmetric(m.ann.DataType_Signed32, "int32", 1 / 127 / 31)
    flags, width = lstm_tensors(m, params, form, matrix, vector, bias)
    if "projection" in form:  # Its integers count steps of this, which only the reference looks up.
        params.m_ProjectionBias = symmetric(m.ann.DataType_Signed32, "int32", 1 / 127 / 120)(
            [width]
        )
    for number, gate in enumerate(["Input", "Forget", "Cell", "Output"]):
        flags[f"{gate}IntermediateScale"] = (4 + number) * 1e-4
    flags |= {"HiddenStateScale": 1 / 120, "HiddenStateZeroPoint": 0, "CellClip": 1.5}
    inputs = [m.input((BATCH, FEATURES)), m.input((BATCH, width), -0.9, 0.9, **state)]
    inputs.append(m.input((BATCH, UNITS), dtype="int16", **cell))
    hidden = m.info((BATCH, width), **state)
    outputs = hidden, m.info((BATCH, UNITS), "int16", **cell), hidden
    m.layer("QLstm", [m.descriptor("QLstm", **flags), params], inputs, *outputs)
