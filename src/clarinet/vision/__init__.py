"""Image processing, on NumPy arrays, on device arrays, and inside a traced function.

An image is (height, width) or (height, width, channels). Sizes are (height, width), and points are
(x, y). Every function also takes `device`, for when no argument is on one yet.
"""

from clarinet.vision.boxes import crop_and_resize, nms
from clarinet.vision.colors import combine_channels, convert_color, extract_channel
from clarinet.vision.corners import fast_corners, harris_corners
from clarinet.vision.edges import canny
from clarinet.vision.filters import (
    box_blur,
    convolve,
    derivative,
    gaussian_blur,
    pad,
    scharr,
    sobel,
)
from clarinet.vision.flow import optical_flow
from clarinet.vision.hog import HogModel, hog_descriptor, hog_detect, hog_gradient
from clarinet.vision.pixels import (
    absdiff,
    accumulate,
    accumulate_squared,
    accumulate_weighted,
    add,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    convert_depth,
    in_range,
    lookup,
    magnitude,
    multiply,
    phase,
    subtract,
    threshold,
)
from clarinet.vision.pyramids import gaussian_pyramid, laplacian_pyramid, laplacian_reconstruct
from clarinet.vision.ranks import dilate, erode, median_blur, rank_filter, suppress_non_maxima
from clarinet.vision.resizing import letterbox, resize, unletterbox
from clarinet.vision.statistics import (
    equalize_histogram,
    histogram,
    integral,
    mean_stddev,
    min_max_locations,
)
from clarinet.vision.warps import remap, warp_affine, warp_perspective

__all__ = [
    "HogModel",
    "absdiff",
    "accumulate",
    "accumulate_squared",
    "accumulate_weighted",
    "add",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "box_blur",
    "canny",
    "combine_channels",
    "convert_color",
    "convert_depth",
    "convolve",
    "crop_and_resize",
    "derivative",
    "dilate",
    "equalize_histogram",
    "erode",
    "extract_channel",
    "fast_corners",
    "gaussian_blur",
    "gaussian_pyramid",
    "harris_corners",
    "histogram",
    "hog_descriptor",
    "hog_detect",
    "hog_gradient",
    "in_range",
    "integral",
    "laplacian_pyramid",
    "laplacian_reconstruct",
    "letterbox",
    "lookup",
    "magnitude",
    "mean_stddev",
    "median_blur",
    "min_max_locations",
    "multiply",
    "nms",
    "optical_flow",
    "pad",
    "phase",
    "rank_filter",
    "remap",
    "resize",
    "scharr",
    "sobel",
    "subtract",
    "suppress_non_maxima",
    "threshold",
    "unletterbox",
    "warp_affine",
    "warp_perspective",
]
