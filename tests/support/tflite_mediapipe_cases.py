"""Recipes for MediaPipe's custom operators, which LiteRT lacks."""

import struct
from dataclasses import replace
from functools import partial

import numpy as np
from flatbuffers import flexbuffers

from support.tflite_cases import SAME, Recipe
from support.tflite_models import Op

CROP = {
    "subset_idxs": [1, 4, 7, 2, 5],
    "left_rotation_idx": 3,
    "right_rotation_idx": 6,
    "target_rotation_radians": 0.25,
    "output_height": 6,
    "output_width": 8,
    "scale_x": 1.5,
    "scale_y": 1.25,
}


def transpose_conv(m, padding=SAME):
    inputs = [m(1, 3, 4, 2), m.weights(5, 4, 3, 2), m(5).stored()]
    options = struct.pack("<3i", padding + 1, 3, 2)
    return Op("Convolution2DTransposeBias", inputs, [m.out()], custom=options)


def pool_and_unpool(m, size=(2, 3), stride=(2, 3), padding=SAME):
    x = m(2, 7, 9, 3)
    x.value = np.round(x.value)  # Maxima are often tied.
    options = struct.pack("<10i", padding + 1, *stride[::-1], *size[::-1], *[0] * 5)
    pool = Op("MaxPoolingWithArgmax2D", [x], [m.out(), m.out()], custom=options)
    return [pool, Op("MaxUnpooling2D", pool.outputs, [m.out()], custom=options)]


def resampler(m):
    points = m(2, 5, 6, 2, reach=5)
    return Op("Resampler", [m(2, 5, 6, 3), replace(points, value=points.value + 2)], [m.out()])


def _transform(m):
    matrix = np.eye(4, dtype=np.float32)
    matrix[:2] = [[0.83, -0.31, 0, 1.07], [0.29, 1.13, 0, -1.51]]
    return replace(m(1, 4, 4), value=matrix[None])


def transform_image(m):
    options = flexbuffers.Dumps({"output_height": 6, "output_width": 8})
    return Op("TransformTensorBilinear", [m(1, 7, 5, 3), _transform(m)], [m.out()], custom=options)


def transform_landmarks(m, coordinates=3):
    return Op("TransformLandmarks", [m(1, 9, coordinates), _transform(m)], [m.out()])


def landmarks_to_transform(m):
    return Op("Landmarks2TransformMatrix", [m(1, 9, 3)], [m.out()], custom=flexbuffers.Dumps(CROP))


RECIPES = [
    Recipe(label, "float32", build)
    for label, build in {
        "transposed convolution": transpose_conv,
        "unpooling": pool_and_unpool,
        "overlapping unpooling": partial(pool_and_unpool, size=(3, 3), stride=(2, 1)),
        "resampler": resampler,
        "transformed image": transform_image,
        "transformed landmarks": transform_landmarks,
        "transform from landmarks": landmarks_to_transform,
    }.items()
]
