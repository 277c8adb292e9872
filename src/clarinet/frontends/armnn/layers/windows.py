"""Pooling, resizing, and the options of all layers that slide a window."""

from functools import partial

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.armnn.registry import Named, layout_of, operator
from clarinet.ir.tensor import Tensor
from clarinet.nn.arguments import from_channels_last, to_channels_last
from clarinet.nn.coordinates import Coordinates

_SIDES = ("front", "back"), ("top", "bottom"), ("left", "right")


def per_axis(options: Named, name: str, rank: int = 2) -> list[int]:
    return [options[f"{name}_{axis}"] for axis in "zyx"[-rank:]]


def padding_of(options: Named, rank: int = 2) -> list[tuple[int, int]]:
    return [(options[f"pad_{before}"], options[f"pad_{after}"]) for before, after in _SIDES[-rank:]]


@operator("Pooling2d", rank=4)
@operator("Pooling3d", rank=5)
def pooling(
    x: Tensor,
    *,
    pool_type: str,
    output_shape_rounding: str,
    padding_method: str,
    data_layout: str,
    options: Named,
) -> Tensor:
    rank, layout = x.ndim - 2, layout_of(data_layout)
    x = to_channels_last(x, layout)
    spatial, stride = x.extents[1:-1], per_axis(options, "stride", rank)
    size = [options[f"pool_{name}"] for name in ("depth", "height", "width")[-rank:]]
    padding = padding_of(options, rank)
    if not any(stride):  # Global pooling.
        size, stride, padding = list(spatial), [1] * rank, [(0, 0)] * rank
    counts = padding_method == "IgnoreValue"
    pool = {
        "Max": partial(nn.max_pool),
        "Average": partial(nn.avg_pool, count_padding=counts),
        "L2": partial(nn.l2_pool, count_padding=counts),
    }[pool_type]
    rounds_up = output_shape_rounding == "Ceiling"
    y = pool(x, size, stride=stride, padding=padding, ceil_mode=rounds_up, layout="channels_last")
    # Also when it rounds down, a last window that starts past the input is left out.
    for i, (before, after) in enumerate(padding):
        if after >= size[i] and (y.extents[1 + i] - 1) * stride[i] >= before + spatial[i]:
            y = y if rounds_up else y[*[slice(None)] * (1 + i), :-1]
    return from_channels_last(y, layout)


@operator("Resize", "ResizeBilinear", rank=4)
def resize(
    x: Tensor,
    *,
    target_height: int,
    target_width: int,
    align_corners: bool,
    half_pixel_centers: bool,
    data_layout: str,
    method: str = "Bilinear",
) -> Tensor:
    if align_corners and half_pixel_centers:
        raise ModelError("it cannot both align the corners and have half-pixel centres")
    size, layout = (target_height, target_width), layout_of(data_layout)
    coordinates: Coordinates = "align_corners" if align_corners else "asymmetric"
    if method == "Bilinear":
        coordinates = "half_pixel" if half_pixel_centers else coordinates
        return nn.resize(x, size, coordinates=coordinates, layout=layout)
    return nn.resize(
        x,
        size,
        mode="nearest",
        coordinates="tf_half_pixel_for_nn" if half_pixel_centers else coordinates,
        rounding="half_up" if align_corners else "floor",
        arithmetic="tensorflow",
        layout=layout,
    )
