"""What an `.armnn` file holds, up to Arm NN 24.11.

Releases have only ever added to the ends of tables and lists, so this reads them all. An option is
named after its member in Arm NN's descriptor: `m_PadLeft` is `pad_left`. Numbers and defaults are
the file's, which often differ from the interface's.
"""

from flatbuffers import number_types as types

from clarinet.frontends.armnn.records import (
    Field,
    Number,
    Numbers,
    Pair,
    Table,
    Tables,
    Text,
    choice,
    union,
)

IDENTIFIER = b"ARMN"

_FLAG, _SET_FLAG = Number(types.BoolFlags), Number(types.BoolFlags, True)
_UINT, _ONE = Number(types.Uint32Flags), Number(types.Uint32Flags, 1)
_INT, _LAST_AXIS = Number(types.Int32Flags), Number(types.Int32Flags, -1)
_FLOAT, _UNIT = Number(types.Float32Flags), Number(types.Float32Flags, 1)
_UINTS, _INTS = Numbers(types.Uint32Flags), Numbers(types.Int32Flags)
_LAYOUTS = "NHWC NCHW NDHWC NCDHW"
_NHWC, _NCHW, _NDHWC = (choice(_LAYOUTS, default) for default in _LAYOUTS.split()[:3])


def _each(field: Field, names: str) -> dict[str, Field]:
    return dict.fromkeys(names.split(), field)


_INFO = Table(
    shape=_UINTS,
    type=choice(
        "Float16 Float32 OldQAsymmU8 Signed32 Boolean OldQSymmS16 QAsymmU8 QSymmS16 QAsymmS8 "
        "QSymmS8 Signed64"
    ),
    scale=_UNIT,
    offset=_INT,
    scales=Numbers(types.Float32Flags),
    scale_axis=_UINT,
    dimensionality=_ONE,
    known_extents=Numbers(types.BoolFlags),
    is_constant=_FLAG,
)
UNKNOWN_RANK, SHAPED, SCALAR = range(3)

# Elements of any type are stored as the integers of their width. 20.08 names no kind for int8.
_WIDTHS = types.Int8Flags, types.Int16Flags, types.Int32Flags, types.Int64Flags
_DATA = {flags.name: Table(data=Numbers(flags)) for flags in _WIDTHS}
_TENSOR = Table(info=_INFO, **union(_DATA, unnamed=_DATA["int8"]))
_COMMON = Table(
    number=_UINT,
    name=Text(),
    redundant_kind=_UINT,
    inputs=Tables(Table(position=_UINT, source=Pair(), is_overridden=_FLAG, info=_INFO)),
    outputs=Tables(Table(position=_UINT, info=_INFO)),
)
_END = Table(bound=Table(common=_COMMON, binding=_INT))
_PLAIN = Table(common=_COMMON)


def _layer(tensors: str = "", /, **options: Field) -> Table:
    return Table(common=_COMMON, options=Table(**options), **_each(_TENSOR, tensors))


def _lstm(tensors: str, **options: Field) -> Table:
    described = {"options": Table(**options)} if options else {}
    return Table(common=_COMMON, **described, parameters=Table(**_each(_TENSOR, tensors)))


_PADS = _each(_UINT, "pad_left pad_right pad_top pad_bottom")
_PADS_3D = _PADS | _each(_UINT, "pad_front pad_back")
_STRIDES = _each(_UINT, "stride_x stride_y")
_CONVOLUTION = _layer(
    "weights bias",
    **_PADS,
    **_STRIDES,
    **_each(_ONE, "dilation_x dilation_y"),
    bias_enabled=_FLAG,
    data_layout=_NCHW,
)
_POOL_TYPE = choice("Max Average L2")
_POOL_EDGES = {
    "output_shape_rounding": choice("Floor Ceiling"),
    "padding_method": choice("IgnoreValue Exclude"),
    "data_layout": _NHWC,
}
_SAMPLING = {"data_layout": _NHWC, **_each(_FLAG, "align_corners half_pixel_centers")}
_ROWS = Tables(Table(values=_UINTS))
_ORIGINS = {**_each(_UINT, "concat_axis views rank"), "origins": _ROWS}

_VARIANTS = {
    "cifg_enabled": _SET_FLAG,
    **_each(_FLAG, "peephole_enabled projection_enabled layer_norm_enabled"),
}
_LSTM_OPTIONS = {
    "activation_func": _UINT,
    **_each(_FLOAT, "clipping_thres_cell clipping_thres_proj"),
    **_VARIANTS,
}
_THREE_GATES = (
    "input_to_forget_weights input_to_cell_weights input_to_output_weights "
    "recurrent_to_forget_weights recurrent_to_cell_weights recurrent_to_output_weights "
    "forget_gate_bias cell_bias output_gate_bias input_to_input_weights recurrent_to_input_weights"
)
_LAST_TENSORS = (
    "cell_to_forget_weights cell_to_output_weights input_layer_norm_weights "
    "forget_layer_norm_weights cell_layer_norm_weights output_layer_norm_weights"
)
_BIAS_AND_PROJECTION = "input_gate_bias projection_weights projection_bias"
_LSTM_TENSORS = f"{_THREE_GATES} cell_to_input_weights {_BIAS_AND_PROJECTION} {_LAST_TENSORS}"

LAYERS = {
    "Activation": _layer(
        function=choice(
            "Sigmoid TanH Linear ReLu BoundedReLu SoftReLu LeakyReLu Abs Sqrt Square Elu "
            "HardSwish Gelu"
        ),
        a=_FLOAT,
        b=_FLOAT,
    ),
    "Addition": _PLAIN,
    "BatchToSpaceNd": _layer(block_shape=_UINTS, crops=_UINTS, data_layout=_NHWC),
    "BatchNormalization": _layer("mean variance beta gamma", eps=_FLOAT, data_layout=_NHWC),
    "Constant": Table(common=_COMMON, tensor=_TENSOR),
    "Convolution2d": _CONVOLUTION,
    "DepthwiseConvolution2d": _CONVOLUTION,
    "FullyConnected": _layer(
        "weights bias",
        bias_enabled=_FLAG,
        transpose_weight_matrix=_FLAG,
        constant_weights=_SET_FLAG,
    ),
    "Input": _END,
    "Multiplication": _PLAIN,
    "Output": _END,
    "Permute": _layer(dim_mappings=_UINTS),
    "Pooling2d": _layer(
        pool_type=_POOL_TYPE,
        **_PADS,
        **_each(_UINT, "pool_width pool_height"),
        **_STRIDES,
        **_POOL_EDGES,
    ),
    "Reshape": _layer(target_shape=_INTS),  # Signed, since one extent may be -1.
    "Softmax": _layer(beta=_FLOAT, axis=_LAST_AXIS),
    "SpaceToBatchNd": _layer(block_shape=_UINTS, pad_list=_UINTS, data_layout=_NHWC),
    **dict.fromkeys(["Division", "Minimum", "Equal", "Maximum"], _PLAIN),
    "Normalization": _layer(
        norm_channel_type=choice("Across Within"),
        norm_method_type=choice("LocalBrightness LocalContrast"),
        norm_size=_UINT,
        **_each(_FLOAT, "alpha beta k"),
        data_layout=_NCHW,
    ),
    "Pad": _layer(
        pad_list=_UINTS, pad_value=_FLOAT, padding_mode=choice("Constant Reflect Symmetric")
    ),
    **dict.fromkeys(["Rsqrt", "Floor", "Greater"], _PLAIN),
    "ResizeBilinear": _layer(target_width=_UINT, target_height=_UINT, **_SAMPLING),
    "Subtraction": _PLAIN,
    "StridedSlice": _layer(
        **_each(_INTS, "begin end stride"),
        **_each(_INT, "begin_mask end_mask shrink_axis_mask ellipsis_mask new_axis_mask"),
        data_layout=_NHWC,
    ),
    "Gather": _layer(axis=_INT),
    "Mean": _layer(axis=_UINTS, keep_dims=_FLAG),
    "Merger": _layer(**_ORIGINS),
    "L2Normalization": _layer(data_layout=_NCHW, eps=Number(types.Float32Flags, 1e-12)),
    "Splitter": _layer(places=Table(**_ORIGINS), sizes=_ROWS),
    "DetectionPostProcess": _layer(
        "anchors",
        **_each(_UINT, "max_detections max_classes_per_detection detections_per_class"),
        **_each(_FLOAT, "nms_score_threshold nms_iou_threshold"),
        num_classes=_UINT,
        use_regular_nms=_FLAG,
        **_each(_FLOAT, "scale_x scale_y scale_w scale_h"),
    ),
    "Lstm": _lstm(_LSTM_TENSORS, **_LSTM_OPTIONS),
    "QuantizedLstm": _lstm(
        "input_to_input_weights input_to_forget_weights input_to_cell_weights "
        "input_to_output_weights recurrent_to_input_weights recurrent_to_forget_weights "
        "recurrent_to_cell_weights recurrent_to_output_weights input_gate_bias forget_gate_bias "
        "cell_bias output_gate_bias"
    ),
    **dict.fromkeys(["Quantize", "Dequantize", "Merge", "Switch"], _PLAIN),
    "Concat": _layer(**_ORIGINS),
    "SpaceToDepth": _layer(block_size=_UINT, data_layout=_NHWC),
    "Prelu": _PLAIN,
    "TransposeConvolution2d": _layer(
        "weights bias", **_PADS, **_STRIDES, bias_enabled=_FLAG, data_layout=_NCHW
    ),
    "Resize": _layer(
        target_height=_UINT,
        target_width=_UINT,
        method=choice("NearestNeighbor Bilinear"),
        **_SAMPLING,
    ),
    "Stack": _layer(axis=_UINT, num_inputs=_UINT, input_shape=_UINTS),
    "Abs": _PLAIN,
    "ArgMinMax": _layer(function=choice("Min Max"), axis=_INT),
    "Slice": _layer(begin=_UINTS, size=_UINTS),
    "DepthToSpace": _layer(block_size=_UINT, data_layout=_NHWC),
    "InstanceNormalization": _layer(gamma=_FLOAT, beta=_FLOAT, eps=_FLOAT, data_layout=_NHWC),
    "LogSoftmax": _layer(beta=_UNIT, axis=_LAST_AXIS),
    "Comparison": _layer(
        operation=choice("Equal Greater GreaterOrEqual Less LessOrEqual NotEqual")
    ),
    "StandIn": _layer(num_inputs=_UINT, num_outputs=_UINT),
    "ElementwiseUnary": _layer(operation=choice("Abs Rsqrt Sqrt Exp Neg LogicalNot Log Sin Ceil")),
    "Transpose": _layer(dim_mappings=_UINTS),
    "QLstm": _lstm(
        f"{_THREE_GATES} {_BIAS_AND_PROJECTION} cell_to_input_weights {_LAST_TENSORS}",
        **_VARIANTS,
        **_each(_FLOAT, "cell_clip projection_clip input_intermediate_scale"),
        **_each(_FLOAT, "forget_intermediate_scale cell_intermediate_scale"),
        output_intermediate_scale=_FLOAT,
        hidden_state_zero_point=_INT,
        hidden_state_scale=_FLOAT,
    ),
    "Fill": _layer(value=_FLOAT),
    "Rank": _PLAIN,
    "LogicalBinary": _layer(operation=choice("LogicalAnd LogicalOr")),
    "Reduce": _layer(
        keep_dims=_FLAG, v_axis=_UINTS, reduce_operation=choice("Sum Max Mean Min Prod")
    ),
    **dict.fromkeys(["Cast", "Shape"], _PLAIN),
    "UnidirectionalSequenceLstm": _lstm(_LSTM_TENSORS, **_LSTM_OPTIONS, time_major=_FLAG),
    "ChannelShuffle": _layer(axis=_UINT, num_groups=_UINT),
    "Convolution3d": _layer(
        **_PADS_3D,
        **_STRIDES,
        stride_z=_UINT,
        **_each(_ONE, "dilation_x dilation_y dilation_z"),
        bias_enabled=_FLAG,
        data_layout=_NDHWC,
    ),
    "Pooling3d": _layer(
        pool_type=_POOL_TYPE,
        **_PADS_3D,
        **_each(_UINT, "pool_width pool_height pool_depth stride_x stride_y stride_z"),
        **_POOL_EDGES,
    ),
    "GatherNd": _PLAIN,
    "BatchMatMul": _layer(
        **_each(_FLAG, "transpose_x transpose_y adjoint_x adjoint_y"),
        **_each(_NCHW, "data_layout_x data_layout_y"),
    ),
    "ElementwiseBinary": _layer(
        operation=choice("Add Div Maximum Minimum Mul Sub SqDiff Power FloorDiv")
    ),
    "ReverseV2": _PLAIN,
    "Tile": _layer(multiples=_UINTS),
    "ScatterNd": _layer(
        function=choice("Update Add Sub Max Min Mul"),
        input_enabled=_SET_FLAG,
        axis=_INT,
        axis_enabled=_FLAG,
    ),
}

GRAPH = Table(
    layers=Tables(Table(**union(LAYERS))),
    # Each end has its binding too, so it does not matter what the scheme makes these two count.
    input_ids=_INTS,
    output_ids=_INTS,
    schemes=Table(binding_ids=_UINT, weights_layout=_UINT, constants_as_inputs=_UINT),
)
