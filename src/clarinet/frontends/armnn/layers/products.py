"""Convolutions and matrix products."""

from typing import Any

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.armnn.layers.windows import padding_of, per_axis
from clarinet.frontends.armnn.registry import Named, layout_of, operator
from clarinet.frontends.armnn.tensors import Declared
from clarinet.ir.tensor import Tensor, raw
from clarinet.ir.types import INT32


def _operands(
    rank: int, weights: Tensor | None, bias: Tensor | None, options: Named, tensors: Named
) -> tuple[Tensor, Tensor | None]:
    """The weights and the bias, which were the layer's own before they became inputs."""
    if weights is None and "weights" not in tensors:
        raise ModelError("it has no weights")
    weights = tensors["weights"] if weights is None else weights
    if weights.ndim != rank:
        raise ModelError(f"its weights need {rank} axes, but have the shape {weights.extents}")
    if not options["bias_enabled"]:
        return weights, None
    bias = tensors["bias"] if bias is None else bias
    # Its integers count steps of the input's scale times the weights', whatever it declares.
    return weights, raw(bias) if bias.dtype == INT32 else bias


def _window(options: Named, rank: int = 2) -> dict[str, Any]:
    return {
        "stride": per_axis(options, "stride", rank),
        "dilation": per_axis(options, "dilation", rank),
        "padding": padding_of(options, rank),
        "layout": layout_of(options["data_layout"]),
    }


@operator("Convolution2d", rank=4)
def convolution(
    x: Tensor, w: Tensor | None = None, b: Tensor | None = None, *, options: Named, tensors: Named
) -> Tensor:
    return nn.conv(x, *_operands(4, w, b, options, tensors), **_window(options))


@operator("DepthwiseConvolution2d", rank=4)
def depthwise(
    x: Tensor, w: Tensor | None = None, b: Tensor | None = None, *, options: Named, tensors: Named
) -> Tensor:
    """The weights are (1, height, width, outputs) in either layout."""
    (w, b), window = _operands(4, w, b, options, tensors), _window(options)
    if window["layout"] == "channels_last":
        return nn.conv(x, nn.transpose(w, (3, 1, 2, 0)), b, groups=x.extents[-1], **window)
    return nn.conv(x, nn.moveaxis(w, -1, 0), b, groups=x.extents[1], **window)


@operator("Convolution3d", rank=5)
def convolution_3d(
    x: Tensor, w: Tensor, b: Tensor | None = None, *, options: Named, tensors: Named
) -> Tensor:
    """The weights are (depth, height, width, channels, outputs) in either layout."""
    (w, b), window = _operands(5, w, b, options, tensors), _window(options, 3)
    order = (4, 0, 1, 2, 3) if window["layout"] == "channels_last" else (4, 3, 0, 1, 2)
    return nn.conv(x, nn.transpose(w, order), b, **window)


@operator("TransposeConvolution2d", rank=4)
def transposed_convolution(
    x: Tensor, *, options: Named, tensors: Named, out: Declared | None
) -> Tensor:
    w, b = _operands(4, None, None, options, tensors)
    layout, stride = layout_of(options["data_layout"]), per_axis(options, "stride")
    axes = (1, 2) if layout == "channels_last" else (2, 3)
    padding, extra = padding_of(options), [0, 0]
    # An explicit output shape, which a file has only as that of the output, moves the far edges.
    if out and (shape := out.static_shape) and len(shape) == 4:
        for i, axis in enumerate(axes):
            before = padding[i][0]
            excess = (x.extents[axis] - 1) * stride[i] + w.extents[axis] - before - shape[axis]
            padding[i], extra[i] = (before, max(excess, 0)), max(-excess, 0)
    w = nn.transpose(w, (3, 1, 2, 0) if layout == "channels_last" else (1, 0, 2, 3))
    return nn.conv_transpose(
        x, w, b, stride=stride, padding=padding, output_padding=extra, layout=layout
    )


@operator("FullyConnected")
def fully_connected(
    x: Tensor, w: Tensor | None = None, b: Tensor | None = None, *, options: Named, tensors: Named
) -> Tensor:
    w, b = _operands(2, w, b, options, tensors)
    w = w if options["transpose_weight_matrix"] else nn.transpose(w)
    return nn.linear(x.reshape(-1, w.extents[1]), w, b)


@operator("BatchMatMul")
def batch_matmul(x: Tensor, y: Tensor, *, options: Named) -> Tensor:
    """With channels last, the matrices lie along the two axes before those."""
    if options["adjoint_x"] or options["adjoint_y"]:
        raise UnsupportedError("the adjugate of a matrix is not supported")
    layouts = {layout_of(options[f"data_layout_{side}"]) for side in "xy"}
    if len(layouts) > 1:
        raise ModelError("one of its inputs has its channels first, and the other last")
    has_channels = layouts == {"channels_last"}

    def matrices(operand: Tensor, is_transposed: bool) -> Tensor:
        operand = nn.moveaxis(operand, -1, -3) if has_channels else operand
        return nn.moveaxis(operand, -1, -2 if is_transposed else -1)

    product = nn.matmul(matrices(x, options["transpose_x"]), matrices(y, options["transpose_y"]))
    return nn.moveaxis(product, -3, -1) if has_channels else product
