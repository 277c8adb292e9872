"""A network for each layer of pyarmnn 20.08, in each layout and type."""

from support.armnn.making import USUAL, collector

CASES = []
case = collector(CASES)
BOTH = "NCHW NHWC"
SHAPE = 2, 3, 4
WITH_16_BITS = f"{USUAL} int16"
PADS = {"PadLeft": 1, "PadRight": 2, "PadTop": 0, "PadBottom": 1}

# Debian's pyarmnn builds these, but cannot declare a scalar, and has no back end for a uint8 LSTM.
UNCHECKED = []
unchecked = collector(UNCHECKED)
# Arm NN builds these, and refuses to run them on any of its own back ends.
REFUSED = []
refused = collector(REFUSED)
# The serializer of 20.08 crashes on an input gate with no peephole, drops a softmax's axis, and
# writes a sigmoid for a soft ReLU.
NOT_IN_FILES = "lstm-plain", "softmax-inner", "activation-SoftReLu"


@case("Abs BoundedReLu LeakyReLu Linear ReLu Sigmoid SoftReLu Sqrt Square TanH", "float32 uint8")
@case("BoundedReLu Sigmoid", "float16 int8 int16")
@case([10, 11], "float32 uint8")  # pyarmnn has no names for Elu and HardSwish.
def activation(m, name):
    function = f"ActivationFunction_{name}" if isinstance(name, str) else name
    descriptor = m.descriptor("Activation", Function=function, A=1.5, B=-0.75)
    x = m.input(SHAPE, low=0 if name == "Sqrt" else -3.5)
    m.layer("Activation", [descriptor], [x], m.result(SHAPE))


@case("Addition Division Maximum Minimum Multiplication Subtraction", f"{WITH_16_BITS} int32")
@case("Prelu")
def arithmetic(m, kind):
    inputs = [m.input((2, 1, 4)), m.input((1, 3, 4), low=0.6 if kind == "Division" else -3)]
    m.layer(kind, [], inputs, m.result(SHAPE))


@case("Abs Exp Neg Rsqrt Sqrt", "float32 float16 uint8")
def unary(m, name):
    descriptor = m.descriptor("ElementwiseUnary", Operation=f"UnaryOperation_{name}")
    x = m.input(SHAPE, low=0.1 if "qrt" in name else -3.5)
    m.layer("ElementwiseUnary", [descriptor], [x], m.result(SHAPE))


@case("Equal Greater GreaterOrEqual Less LessOrEqual NotEqual", "float32 uint8")
def comparison(m, name):
    descriptor = m.descriptor("Comparison", Operation=f"ComparisonOperation_{name}")
    inputs = [m.input((3, 1), values=[[1], [2], [3]]), m.input((1, 3), values=[[2, 3, 4]])]
    m.layer("Comparison", [descriptor], inputs, m.info((3, 3), "bool"))


@case(types="float32 float16")
def floor(m):
    m.layer("Floor", [], [m.input(SHAPE)], m.info(SHAPE))


@case("float32 uint8", "uint8 int8 int16")
def quantize(m, source):
    m.layer("Quantize", [], [m.input(SHAPE, dtype=source)], m.result(SHAPE, 3))


@case("float32 float16", "uint8 int8 int16")
def dequantize(m, target):
    m.layer("Dequantize", [], [m.input(SHAPE)], m.info(SHAPE, target))


@case("plain padded dilated", layouts=BOTH)
def convolution(m, form):
    members, size = {
        "plain": ({"StrideX": 1, "StrideY": 1}, (5, 7)),
        "padded": ({"StrideX": 3, "StrideY": 2, **PADS}, (3, 4)),
        "dilated": ({"StrideX": 1, "StrideY": 1, "DilationX": 3, "DilationY": 2}, (3, 5)),
    }[form]
    x, weights = m.input(m.image(2, 3, 7, 8)), m.tensor(m.image(4, 3, 3, 2))
    descriptor, bias = m.descriptor("Convolution2d", **members), m.bias(4)
    output = m.result(m.image(2, 4, *size), 12)
    m.product("Convolution2d", descriptor, x, weights, None if form == "plain" else bias, output)


@case([1, 2], layouts=BOTH)
def depthwise(m, multiplier):
    members = {"StrideX": 1, "StrideY": 2, "DilationX": 2, **PADS}
    descriptor, outputs = m.descriptor("DepthwiseConvolution2d", **members), 3 * multiplier
    x = m.input(m.image(2, 3, 7, 8))
    weights = m.tensor((1, 3, 3, outputs) if m.has_weight_slots else (multiplier, 3, 3, 3))
    output = m.result(m.image(2, outputs, 3, 7), 12)
    m.product("DepthwiseConvolution2d", descriptor, x, weights, m.bias(outputs), output)


@case("padded shaped", layouts=BOTH)
def transposed_convolution(m, form):
    descriptor = m.descriptor("TransposeConvolution2d", StrideX=3, StrideY=2, **PADS)
    descriptor.m_BiasEnabled, shape = True, m.image(1, 4, 6, 8)
    if form == "shaped":
        shape = m.image(1, 4, 8, 9)
        descriptor.m_OutputShapeEnabled, descriptor.m_OutputShape = True, list(shape)
    arguments = [descriptor, m.tensor(m.image(4, 3, 3, 2)), m.bias(4)]
    m.layer("TransposeConvolution2d", arguments, [m.input(m.image(1, 3, 3, 4))], m.result(shape))


@case("plain transposed", WITH_16_BITS)
def fully_connected(m, form):
    descriptor = m.descriptor("FullyConnected", TransposeWeightMatrix=form == "transposed")
    x, output = m.input((2, 2, 3, 2)), m.result((2, 5), 12)
    weights, bias = (m.tensor((12, 5)), None) if form == "plain" else (m.tensor((5, 12)), m.bias(5))
    m.product("FullyConnected", descriptor, x, weights, bias, output)


POOLS = {
    "Floor_Exclude": (3, 4),
    "Floor_IgnoreValue": (3, 4),
    "Ceiling_Exclude": (4, 4),
    "Ceiling_IgnoreValue": (4, 4),
}


@case([f"{x}_{y}" for x in ("Max", "Average", "L2") for y in POOLS], "float32 uint8", BOTH)
@case("Max_Floor_Exclude Average_Ceiling_IgnoreValue", "float16 int8 int16", "NHWC")
def pooling(m, form):
    kind, rounding, method = form.split("_")
    descriptor = m.descriptor(
        "Pooling2d",
        PoolType=f"PoolingAlgorithm_{kind}",
        OutputShapeRounding=f"OutputShapeRounding_{rounding}",
        PaddingMethod=f"PaddingMethod_{method}",
        **{"PoolWidth": 2, "PoolHeight": 3, "StrideX": 2, "StrideY": 2, **PADS},
    )
    output = m.info(m.image(2, 3, *POOLS[f"{rounding}_{method}"]))
    m.layer("Pooling2d", [descriptor], [m.input(m.image(2, 3, 7, 7))], output)


@case(types="float32 uint8", layouts=BOTH)
def global_pooling(m):
    members = {"PoolType": "PoolingAlgorithm_Average", "PoolWidth": 5, "PoolHeight": 4}
    x, output = m.input(m.image(2, 3, 4, 5)), m.info(m.image(2, 3, 1, 1))
    m.layer("Pooling2d", [m.descriptor("Pooling2d", **members)], [x], output)


@case(
    [f"{x}_{y}" for x in ("Bilinear", "NearestNeighbor") for y in ("plain", "corners", "centres")],
    "float32 uint8",
    BOTH,
)
def resize(m, form):
    method, places = form.split("_")
    descriptor = m.descriptor("Resize", Method=f"ResizeMethod_{method}", TargetWidth=4)
    descriptor.m_TargetHeight = 8
    descriptor.m_AlignCorners, descriptor.m_HalfPixelCenters = (
        places == "corners",
        places == "centres",
    )
    m.layer("Resize", [descriptor], [m.input(m.image(2, 3, 5, 7))], m.info(m.image(2, 3, 8, 4)))


@case(layouts=BOTH)
def batch_normalization(m):
    shape, descriptor = m.image(2, 3, 4, 5), m.descriptor("BatchNormalization", Eps=0.1)
    tensors = [m.tensor([3]), m.tensor([3], 0.5, 2), m.tensor([3]), m.tensor([3])]
    m.layer("BatchNormalization", [descriptor, *tensors], [m.input(shape)], m.result(shape))


@case(types="float32 float16", layouts=BOTH)
def instance_normalization(m):
    shape = m.image(2, 3, 4, 5)
    descriptor = m.descriptor("InstanceNormalization", Gamma=1.5, Beta=-1.0, Eps=0.1)
    m.layer("InstanceNormalization", [descriptor], [m.input(shape)], m.info(shape))


@case([4, 3], layouts=BOTH)
def l2_normalization(m, rank):
    shape, descriptor = m.image(2, 3, 4, 5)[-rank:], m.descriptor("L2Normalization", Eps=6.0)
    m.layer("L2Normalization", [descriptor], [m.input(shape)], m.result(shape, 1))


@case("Across", layouts=BOTH)
@case("Within", layouts="NCHW")  # Arm NN's reference has no other.
def normalization(m, where):
    members = {"NormSize": 3, "Alpha": 0.25, "Beta": 0.75, "K": 2.0}
    members["NormChannelType"] = f"NormalizationAlgorithmChannel_{where}"
    shape, descriptor = m.image(2, 5, 4, 3), m.descriptor("Normalization", **members)
    # Arm NN's reference takes the output's scale from the input.
    m.layer("Normalization", [descriptor], [m.input(shape)], m.info(shape))


@case("last inner")
def softmax(m, axis):
    descriptor = m.descriptor("Softmax", Beta=0.7, Axis=-1 if axis == "last" else 1)
    m.layer("Softmax", [descriptor], [m.input(SHAPE)], m.result(SHAPE, 1))


@case(types="float32 float16")
def log_softmax(m):
    descriptor = m.descriptor("Softmax", Beta=0.7, Axis=1)
    m.layer("LogSoftmax", [descriptor], [m.input(SHAPE)], m.info(SHAPE))


@case("all some kept")
def mean(m, form):
    axes, shape = {"all": ([], [1]), "some": ([0, 2], [3]), "kept": ([1], [2, 1, 4])}[form]
    descriptor = m.ann.MeanDescriptor(axes, form == "kept")
    m.layer("Mean", [descriptor], [m.input(SHAPE)], m.result(shape, 2))


@case("Min Max", "float32 uint8 int32")
def arg_min_max(m, name):
    descriptor = m.descriptor("ArgMinMax", Function=f"ArgMinMaxFunction_{name}", Axis=-2)
    m.layer("ArgMinMax", [descriptor], [m.input(SHAPE)], m.info((2, 4), "int32"))


@case()
def constant(m):
    m.layer("Addition", [], [m.input(SHAPE), m.constant(m.tensor(SHAPE))], m.result(SHAPE))


@case()
def reshape(m):
    m.layer("Reshape", [m.ann.ReshapeDescriptor(m.shape((4, 6)))], [m.input(SHAPE)], m.info((4, 6)))


@case()
def permute(m):
    descriptor = m.ann.PermuteDescriptor(m.ann.PermutationVector((1, 2, 0)))
    m.layer("Permute", [descriptor], [m.input(SHAPE)], m.info((4, 2, 3)))


@case()
def pad(m):
    descriptor = m.ann.PadDescriptor([(0, 1), (2, 0), (1, 1)], 7.0)
    m.layer("Pad", [descriptor], [m.input(SHAPE)], m.info((3, 5, 6)))


@case()
def part(m):
    descriptor = m.ann.SliceDescriptor([1, 0, 1], [1, 2, 3])
    m.layer("Slice", [descriptor], [m.input(SHAPE)], m.info((1, 2, 3)))


@case("steps masks", "float32 uint8 int8")
def strided_slice(m, form):
    descriptor, shape = m.ann.StridedSliceDescriptor([1, -1, 1], [2, 0, 9], [1, -1, 2]), (1, 2, 2)
    if form == "masks":
        descriptor.m_ShrinkAxisMask, descriptor.m_EndMask, descriptor.m_BeginMask = 1, 2, 4
        shape = (3, 2)
    m.layer("StridedSlice", [descriptor], [m.input(SHAPE)], m.info(shape))


@case([0, 2])
def concat(m, axis):
    shapes = [SHAPE, (*SHAPE[:axis], 1, *SHAPE[axis + 1 :])]
    descriptor = m.ann.CreateDescriptorForConcatenation(list(map(m.shape, shapes)), axis)
    output = m.result([n + (i == axis) for i, n in enumerate(SHAPE)])
    m.layer("Concat", [descriptor], list(map(m.input, shapes)), output)


@case(types="float32 uint8")
def concat_by_origins(m):
    descriptor = m.ann.ConcatDescriptor(3, 2)
    for view, origin in enumerate([(0, 3), (0, 0), (2, 0)]):
        for axis, start in enumerate(origin):
            descriptor.SetViewOriginCoord(view, axis, start)
    inputs = [m.input((2, 1)), m.input((2, 3)), m.input((1, 4))]
    m.layer("Concat", [descriptor], inputs, m.info((3, 4)))


@case()
def splitter(m):
    descriptor, sizes = m.ann.SplitterDescriptor(2, 3), [(2, 3, 1), (2, 3, 3)]
    descriptor.SetViewOriginCoord(1, 2, 1)
    for view, size in enumerate(sizes):
        for axis, extent in enumerate(size):
            descriptor.SetViewSize(view, axis, extent)
    m.layer("Splitter", [descriptor], [m.input(SHAPE)], *map(m.info, sizes))


@case()
def stack(m):
    descriptor = m.ann.StackDescriptor(1, 2, m.shape((3, 4)))
    m.layer("Stack", [descriptor], [m.input((3, 4)), m.input((3, 4))], m.info((3, 2, 4)))


@case(layouts=BOTH)
def space_to_batch(m):
    descriptor = m.descriptor("SpaceToBatchNd", [2, 3], [(1, 0), (0, 2)])
    x, output = m.input(m.image(2, 2, 3, 4)), m.info(m.image(12, 2, 2, 2))
    m.layer("SpaceToBatchNd", [descriptor], [x], output)


@case(layouts=BOTH)
def batch_to_space(m):
    descriptor = m.descriptor("BatchToSpaceNd", [2, 3], [(1, 0), (0, 2)])
    x, output = m.input(m.image(12, 2, 2, 2)), m.info(m.image(2, 2, 3, 4))
    m.layer("BatchToSpaceNd", [descriptor], [x], output)


@case(layouts=BOTH)
def space_to_depth(m):
    x, output = m.input(m.image(1, 3, 4, 6)), m.info(m.image(1, 12, 2, 3))
    m.layer("SpaceToDepth", [m.descriptor("SpaceToDepth", BlockSize=2)], [x], output)


@case(layouts=BOTH)
def depth_to_space(m):
    x, output = m.input(m.image(2, 12, 2, 3)), m.info(m.image(2, 3, 4, 6))
    m.layer("DepthToSpace", [m.descriptor("DepthToSpace", BlockSize=2)], [x], output)


@case()
def gather(m):
    indices = m.input((2, 2), dtype="int32", values=[[2, 0], [1, 2]])
    m.layer("Gather", [m.ann.GatherDescriptor(0)], [m.input((3, 4)), indices], m.info((2, 2, 4)))


@case(types="float32 float16 int32")
def fill(m):
    shape = m.input([3], dtype="int32", values=SHAPE)
    m.layer("Fill", [m.ann.FillDescriptor(-3.0)], [shape], m.info(SHAPE))


@unchecked(types="float32 uint8")
def rank(m):
    m.layer("Rank", [], [m.input(SHAPE)], m.info([1], "int32"))


@case("fast regular", "float32 uint8")
def detection(m, form):
    members = {"MaxDetections": 4, "DetectionsPerClass": 2, "NumClasses": 2}
    members |= {"NmsScoreThreshold": 0.8, "NmsIouThreshold": 0.3, "UseRegularNms": form != "fast"}
    members |= {"ScaleX": 10.0, "ScaleY": 8.0, "ScaleW": 5.0, "ScaleH": 4.0}
    arguments = [m.descriptor("DetectionPostProcess", **members), m.tensor((8, 4), 0.3, 2)]
    outputs = [m.info(shape, "float32") for shape in [(1, 4, 4), (1, 4), (1, 4), (1,)]]
    m.layer("DetectionPostProcess", arguments, [m.input((1, 8, 4)), m.input((1, 8, 3))], *outputs)


UNITS, FEATURES, BATCH = 4, 5, 2


def lstm_tensors(m, params, form, matrix, vector, bias):
    """Fills in what the words of `form` need. Gives the descriptor's flags, and the width."""
    gates = ["Forget", "Cell", "Output"] + ([] if "cifg" in form else ["Input"])
    width = 3 if "projection" in form else UNITS
    tensors = {}
    for gate in gates:
        tensors[f"InputTo{gate}Weights"] = matrix((UNITS, FEATURES))
        tensors[f"RecurrentTo{gate}Weights"] = matrix((UNITS, width))
        tensors["CellBias" if gate == "Cell" else f"{gate}GateBias"] = bias([UNITS])
        if "peephole" in form and gate != "Cell":
            tensors[f"CellTo{gate}Weights"] = vector([UNITS])
        if "norm" in form:
            tensors[f"{gate}LayerNormWeights"] = vector([UNITS])
    if "projection" in form:
        tensors |= {"ProjectionWeights": matrix((width, UNITS)), "ProjectionBias": bias([width])}
    for name, tensor in tensors.items():
        setattr(params, f"m_{name}", tensor)
    m.tensors = tensors  # pyarmnn's parameters do not keep them alive.
    words = {
        "Cifg": "cifg",
        "Peephole": "peephole",
        "Projection": "projection",
        "LayerNorm": "norm",
    }
    return {f"{name}Enabled": word in form for name, word in words.items()}, width


@case("plain cifg cifg_peephole peephole_projection peephole_projection_norm", "float32")
def lstm(m, form):
    params = m.ann.LstmInputParams()
    flags, width = lstm_tensors(m, params, form, m.tensor, m.tensor, m.tensor)
    clips = {"ClippingThresCell": 1.5, "ClippingThresProj": 0.8} if "projection" in form else {}
    activation = {"plain": 1, "cifg": 3, "cifg_peephole": 6}.get(form, 4)
    descriptor = m.descriptor("Lstm", ActivationFunc=activation, **flags, **clips)
    inputs = [m.input((BATCH, n)) for n in (FEATURES, width, UNITS)]
    scratch = UNITS * (3 if "cifg" in form else 4)
    outputs = [m.info((BATCH, n)) for n in (scratch, width, UNITS, width)]
    m.layer("Lstm", [descriptor, params], inputs, *outputs)


@unchecked(types="uint8")
def quantized_lstm(m):
    params, narrow = m.ann.QuantizedLstmInputParams(), {"scale": 1 / 128, "offset": 128}
    wide = {"dtype": "int16", "scale": 2**-11}

    def bias(shape):
        return m.tensor(shape, dtype="int32", scale=1 / 31 / 128)

    lstm_tensors(m, params, "plain", m.tensor, None, bias)
    x, hidden = (m.input((BATCH, n), -0.9, 0.9, **narrow) for n in (FEATURES, UNITS))
    outputs = m.info((BATCH, UNITS), **wide), m.info((BATCH, UNITS), **narrow)
    m.layer("QuantizedLstm", [params], [x, m.input((BATCH, UNITS), **wide), hidden], *outputs)


@refused("Merge Switch StandIn", "float32")
def control(m, kind):
    arguments = [m.ann.StandInDescriptor(2, 1)] if kind == "StandIn" else []
    outputs = [m.info(SHAPE)] * (2 if kind == "Switch" else 1)
    m.layer(kind, arguments, [m.input(SHAPE), m.input(SHAPE)], *outputs)
