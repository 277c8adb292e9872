"""MediaPipe's custom operators."""

import itertools
import math
import struct
from functools import partial
from typing import Annotated, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.positions import coordinates
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.flatbuffer import flexbuffer_map
from clarinet.frontends.tflite.operands import FloatImage, Floats, Operand
from clarinet.frontends.tflite.operators.products import transposed, window_of
from clarinet.frontends.tflite.reader import Options
from clarinet.frontends.tflite.registry import operator
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor, elementwise
from clarinet.ir.types import FLOAT32, INT32, Shape
from clarinet.nn.arguments import as_window, per_axis
from clarinet.nn.movement import gather
from clarinet.symbolic import Extent, maximum

_Landmarks: TypeAlias = Annotated[Tensor, Operand("f", rank=3)]
_Transform: TypeAlias = Annotated[Tensor, Operand("f", size=16)]
"""A 4x4 matrix, of which only the two rows for x and y count."""

_SAME = 0


def _c_struct(fields: tuple[str, ...], content: bytes) -> dict[str, int]:
    """These options are the bytes of a struct of TFLite's C interface."""
    layout = struct.Struct(f"<{len(fields)}i")
    if len(content) < layout.size:
        raise ModelError("its options are damaged")
    options = dict(zip(fields, layout.unpack_from(content), strict=True))
    return options | {"padding": options["padding"] - 1}  # The schema has no "unknown" before SAME.


_STEPS = ("padding", "stride_w", "stride_h")
_pool_options = partial(_c_struct, (*_STEPS, "filter_width", "filter_height", "activation"))


@operator("Convolution2DTransposeBias", custom_options=partial(_c_struct, _STEPS))
def transpose_conv(
    x: FloatImage,
    weights: FloatImage,
    bias: Floats,
    *,
    out: Declared,
    padding: int,
    stride_h: int,
    stride_w: int,
) -> Tensor:
    strides, size = per_axis("stride", (stride_h, stride_w), 2), weights.extents[1:-1]
    axes = list(zip(x.extents[1:-1], strides, size, strict=True))
    cuts = [maximum(k - (n - 1) % step - 1, 0) if padding == _SAME else 0 for n, step, k in axes]
    wanted = tuple((n - 1) * step + k - cut for (n, step, k), cut in zip(axes, cuts, strict=True))
    window = as_window(wanted, size, strides, 1, [cut // 2 for cut in cuts])
    return transposed(x, weights.transpose(3, 1, 2, 0), None, bias, wanted, window, out, q.NONE)


@operator("MaxPoolingWithArgmax2D", custom_options=_pool_options)
def max_pool_with_argmax(
    x: FloatImage, *, options: Options, filter_height: int, filter_width: int, activation: int
) -> tuple[Tensor, Tensor]:
    """Also gives each maximum's first place within its window, as a float with 0.1 added."""
    window = window_of(x.extents[1:-1], (filter_height, filter_width), options)
    extents = window.output_extents(x.extents[1:-1])
    limits.check(math.prod(window.size), limits.MOST_UNROLLED, "taps of a window")
    padded = nn.pad(x, [0, *window.padding, 0], value=-math.inf)
    best, place = as_tensor(np.finfo(x.dtype).min), as_tensor(0.1)
    for number, tap in enumerate(window.tap_slices(extents)):
        seen = padded[:, *tap]
        place, best = nn.where(seen > best, number + 0.1, place), nn.where(seen > best, seen, best)
    return q.activate(best, activation), place


@operator("MaxUnpooling2D", custom_options=_pool_options)
def max_unpool(
    x: FloatImage,
    places: FloatImage,
    *,
    filter_height: int,
    filter_width: int,
    stride_h: int,
    stride_w: int,
) -> Tensor:
    """Each value goes back to its place in its window. The image grows by the window's size."""
    size = per_axis("the window's size", (filter_height, filter_width), 2)
    strides = per_axis("stride", (stride_h, stride_w), 2)
    if places.extents != x.extents:
        raise ModelError(f"{x} needs as many places, not {places}")
    batch, height, width, channels = x.extents
    limits.check_shape(shape := (batch, height * size[0], width * size[1], channels))
    numbers = places.astype(INT32)
    if strides == size:  # The windows tile the image, so each output can look at its own.
        taps = limits.counting(math.prod(size), INT32).reshape(size[0], 1, size[1], 1)
        is_chosen = nn.equal(numbers[:, :, None, :, None], taps)
        return nn.where(is_chosen, x[:, :, None, :, None], 0).reshape(shape)

    offsets = elementwise("divide", numbers, filter_width), nn.remainder(numbers, filter_width)
    point = [nn.broadcast_to(coordinates(x.extents, axis), x.extents) for axis in range(4)]
    for axis, offset, taps_across, stride in zip((1, 2), offsets, size, strides, strict=True):
        before = maximum((x.extents[axis] - 1) * stride + taps_across - shape[axis], 0) // 2
        position = point[axis] * stride - before + offset
        point[axis] = nn.where(position < 0, shape[axis], position)
    return nn.scatter_nd(nn.broadcast_to(as_tensor(0, x.dtype), shape), nn.stack(point, -1), x)


def _sample(image: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Bilinear samples at the points (batch, height, width, 1), with zeros round the image."""
    _, height, width, channels = image.extents
    shape: Shape = (image.extents[0], *x.extents[1:3], channels)

    def taps(position: Tensor, extent: Extent) -> list[tuple[Tensor, Tensor]]:
        position = nn.clip(position, -1, extent)
        lower = nn.floor(position)
        fraction, index = position - lower, lower.astype(INT32)
        pairs = (index, 1 - fraction), (index + 1, fraction)
        return [(i, nn.where((i >= 0) & (i < extent), weight, 0)) for i, weight in pairs]

    first, *others = (
        gather(image, {1: row, 2: column}, shape) * (down * across)
        for (row, down), (column, across) in itertools.product(taps(y, height), taps(x, width))
    )
    return sum(others, first)


@operator("Resampler")
def resampler(image: FloatImage, points: FloatImage) -> Tensor:
    if points.extents[-1] != 2:
        raise ModelError(f"its points need an x and a y, unlike {points}")
    return _sample(image, points[..., :1], points[..., 1:])


def _transformed(transform: Tensor, x: Tensor, y: Tensor) -> list[Tensor]:
    return [row[0] * x + row[1] * y + row[3] for row in transform.reshape(4, 4)[:2]]


@operator("TransformTensorBilinear", custom_options=flexbuffer_map)
def transform_image(
    image: FloatImage, transform: _Transform, *, output_height: int, output_width: int
) -> Tensor:
    """The transform maps the centers of the output's pixels into the image."""
    limits.check_shape(shape := (1, output_height, output_width, 1))
    centers = (coordinates(shape, axis).astype(FLOAT32) + 0.5 for axis in (2, 1))
    x, y = (position - 0.5 for position in _transformed(transform, *centers))
    is_inside = (x >= 0) & (x <= image.extents[2] - 1) & (y >= 0) & (y <= image.extents[1] - 1)
    return nn.where(is_inside, _sample(image, x, y), 0)


@operator("TransformLandmarks")
def transform_landmarks(landmarks: _Landmarks, transform: _Transform) -> Tensor:
    if landmarks.extents[-1] not in (2, 3):
        raise ModelError(f"landmarks have 2 or 3 coordinates, unlike {landmarks}")
    moved = _transformed(transform, landmarks[..., :1], landmarks[..., 1:2])
    return nn.concatenate([*moved, landmarks[..., 2:]], -1)


@operator("Landmarks2TransformMatrix", custom_options=flexbuffer_map)
def landmarks_to_transform(
    landmarks: _Landmarks,
    *,
    subset_idxs: list[int],
    left_rotation_idx: int,
    right_rotation_idx: int,
    target_rotation_radians: float,
    output_height: int,
    output_width: int,
    scale_x: float,
    scale_y: float,
) -> Tensor:
    """The transform from a crop to the turned rectangle that bounds some of the landmarks."""
    points = landmarks.reshape(-1, 3)[:, :2]
    named = [left_rotation_idx, right_rotation_idx, *subset_idxs]
    if not subset_idxs or not all(0 <= index < points.extents[0] for index in named):
        raise ModelError(f"its options have to name some of its {len(points)} landmarks")
    if min(output_height, output_width) < 1:
        raise ModelError(f"a crop cannot be {output_width} by {output_height}")

    across, down = points[right_rotation_idx] - points[left_rotation_idx]
    angle = target_rotation_radians - elementwise("atan2", down, across)
    cos, sin = nn.cos(angle), nn.sin(angle)
    x, y = nn.take(points, subset_idxs).transpose()
    upright = nn.stack([cos * x - sin * y, sin * x + cos * y])
    low, high = nn.min(upright, 1), nn.max(upright, 1)
    size = (high - low) * [scale_x, scale_y]
    corner, step = (low + high - size) / 2, size / [float(output_width), float(output_height)]

    back = nn.stack([cos, sin, -sin, cos]).reshape(2, 2)
    shift = nn.sum(back * corner, 1, keepdims=True)
    top = nn.concatenate([nn.pad(back * step, [0, (0, 1)]), shift], 1)
    return nn.concatenate([top, as_tensor(np.eye(4)[2:], top.dtype)])[None]
