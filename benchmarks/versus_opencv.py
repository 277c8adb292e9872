"""Clarinet's vision functions against OpenCV's, on frames of uint8, taken in turns.

    python benchmarks/versus_opencv.py [--frame 3840x2160] [--device gpu] [ROW ...]

On a GPU the peer is OpenCV's own OpenCL path, `cv2.UMat`. The data stays on the device, and each
call ends in one synchronization. On a CPU both take and give NumPy arrays, on as many threads.
"""

import argparse
import os
import statistics
import sys
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import turns
from skimage import data

import clarinet
from clarinet import vision

REPLICATE = cv2.BORDER_REPLICATE
HARRIS_THRESHOLD = 1e-4
# On a CPU, for each ratio and for their geometric mean.
BAR, MEAN_BAR = 0.7, 1.25


class Row(NamedTuple):
    ours: Callable
    peer: Callable
    agrees: Callable
    """Whether our result is the peer's."""
    source: str = "gray"


def frame_size(text):
    """The height and the width in WIDTHxHEIGHT."""
    width, height = map(int, text.split("x"))
    if min(width, height) < 16 or width % 2 or height % 2:
        raise argparse.ArgumentTypeError("the sides have to be even, and at least 16")
    return height, width


def frames(height, width):
    """Photos side by side at their own size, so that edges and corners are as dense as in one."""
    photos = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]
    strip = np.concatenate([x[:300] for x in photos], 1)
    rgb = np.pad(strip, ((0, height), (0, width), (0, 0)), "symmetric")[:height, :width].copy()
    return {"rgb": rgb} | {
        x: vision.convert_color(rgb, "rgb", x, device="reference") for x in ("gray", "nv12", "iyuv")
    }


def on_host(x):
    if isinstance(x, tuple | list):
        return np.array([on_host(part) for part in x])
    if isinstance(x, cv2.KeyPoint):
        return x.pt
    return x.get() if isinstance(x, cv2.UMat) else x.numpy() if hasattr(x, "numpy") else x


def within(tolerance):
    return lambda a, b: np.abs(a.astype(int) - b).max() <= tolerance


def overlap(a, b):
    return (a & b).sum() >= 0.99 * (a | b).sum()


def same_points(share):
    def agrees(ours, theirs):
        a, b = (set(map(tuple, x.tolist())) for x in (ours[:, :2], theirs.reshape(-1, 2)))
        return len(a & b) >= share * len(a | b) > 0

    return agrees


def sobel(x):
    return [cv2.Sobel(x, cv2.CV_16S, *order, borderType=REPLICATE) for order in ((1, 0), (0, 1))]


def edge_mask(gray):
    dx, dy = vision.sobel(vision.gaussian_blur(gray, 5))
    return vision.threshold(vision.magnitude(dx, dy, "l1"), 100)


def peers_edge_mask(x):
    dx, dy = map(cv2.convertScaleAbs, sobel(cv2.GaussianBlur(x, (5, 5), 0, borderType=REPLICATE)))
    return cv2.threshold(cv2.add(dx, dy), 100, 255, cv2.THRESH_BINARY)[1]


def rows(gray, device):
    fast = cv2.FastFeatureDetector_create(20)
    # The peer's threshold is relative to the strongest corner.
    quality = HARRIS_THRESHOLD / cv2.cornerHarris(gray, 3, 3, 0.04).max()
    height, width = gray.shape
    smaller = height * 5 // 12, width * 5 // 12
    resize = Row(
        lambda x: vision.resize(x, smaller, device=device),
        lambda x: cv2.resize(x, smaller[::-1]),
        within(1),
    )
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 10, 1.1)
    warp = Row(
        lambda x: vision.warp_affine(x, matrix, device=device),
        lambda x: cv2.warpAffine(x, matrix, (width, height), borderMode=REPLICATE),
        # Its OpenCL path rounds positions to a 32nd of a pixel.
        lambda a, b: np.mean(np.abs(a.astype(int) - b) <= 1) >= 0.99,
    )
    return {
        "Gaussian 5x5": Row(
            lambda x: vision.gaussian_blur(x, 5, device=device),
            lambda x: cv2.GaussianBlur(x, (5, 5), 0, borderType=REPLICATE),
            within(1),  # Its OpenCL path rounds in another way than its own CPU path.
        ),
        "median 3x3": Row(
            lambda x: vision.median_blur(x, 3, device=device),
            lambda x: cv2.medianBlur(x, 3),
            within(0),
        ),
        "Sobel, dx and dy": Row(lambda x: vision.sobel(x, device=device), sobel, within(0)),
        "resize to 5/12": resize,
        "resize to 5/12, RGB": resize._replace(source="rgb"),
        "affine warp": warp,
        "affine warp, RGB": warp._replace(source="rgb"),
        "I420 to BGR": Row(
            lambda x: vision.convert_color(x, "iyuv", "bgr", device=device),
            lambda x: cv2.cvtColor(x, cv2.COLOR_YUV2BGR_I420),
            within(1),
            "iyuv",
        ),
        "NV12 to RGB": Row(
            lambda x: vision.convert_color(x, "nv12", "rgb", device=device),
            lambda x: cv2.cvtColor(x, cv2.COLOR_YUV2RGB_NV12),
            within(1),
            "nv12",
        ),
        "equalization": Row(
            lambda x: vision.equalize_histogram(x, device=device), cv2.equalizeHist, within(0)
        ),
        "integral": Row(
            lambda x: vision.integral(x, device=device),
            cv2.integral,
            lambda a, b: np.array_equal(a, b[1:, 1:]),
        ),
        "Canny": Row(
            lambda x: vision.canny(x, 60, 140, device=device),
            lambda x: cv2.Canny(x, 60, 140),
            overlap,
        ),
        "FAST": Row(
            lambda x: vision.fast_corners(x, 20, device=device), fast.detect, same_points(1)
        ),
        "Harris": Row(
            lambda x: vision.harris_corners(x, HARRIS_THRESHOLD, border="reflect", device=device),
            lambda x: cv2.goodFeaturesToTrack(x, 0, quality, 5, useHarrisDetector=True),
            same_points(0.9),  # Mirrored photos have many ties.
        ),
        "blur, Sobel, magnitude, threshold": Row(
            clarinet.Session(edge_mask, device=device), peers_edge_mask, overlap
        ),
    }


def compare(name, row, image, device, count):
    """Prints the row, and returns its ratio."""
    is_gpu = device.kind != "cpu"
    mine, theirs = (clarinet.to_device(image, device), cv2.UMat(image)) if is_gpu else [image] * 2
    # Its CPU path is the oracle: the OpenCL one cuts long lists short, and leaves some edges open.
    if not row.agrees(on_host(row.ours(mine)), on_host(row.peer(image))):
        sys.exit(f"{name}: the outputs disagree")
    runs = [
        lambda: (row.ours(mine), is_gpu and device.synchronize()),
        lambda: (row.peer(theirs), is_gpu and cv2.ocl.finish()),
    ]
    ours, peer = turns.median_times(runs, count, 0.1, pause=not is_gpu)
    ratio = judged(peer / ours, 0 if is_gpu else BAR)
    print(f"| {name} | {ours * 1e3:.3f} | {peer * 1e3:.3f} | {ratio} |", flush=True)
    return peer / ours


def judged(ratio, bar):
    return f"{ratio:.2f}" + (f", below {bar}" if ratio < bar else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", help="the beginnings of their names")
    parser.add_argument("--frame", type=frame_size, default="1920x1080", metavar="WIDTHxHEIGHT")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    turns.limit_pocl(arguments.threads)
    cv2.setNumThreads(arguments.threads)

    device = clarinet.to_device([0], arguments.device).device
    cv2.ocl.setUseOpenCL(is_gpu := device.kind != "cpu")
    if is_gpu and not (cv2.ocl.useOpenCL() and cv2.ocl.Device.getDefault().name() == device.name):
        sys.exit(f"OpenCV does not use {device.name}; set OPENCV_OPENCL_DEVICE")
    height, width = arguments.frame
    print(
        f"{device.name}; OpenCV {cv2.__version__}; {arguments.threads} threads; {width}x{height}\n"
    )
    print("| function | Clarinet, ms | OpenCV, ms | ratio |\n|---|--:|--:|--:|")
    images, ratios = frames(height, width), []
    for name, row in rows(images["gray"], device).items():
        if name.lower().startswith(tuple(x.lower() for x in arguments.rows) or ""):
            ratio = compare(name, row, images[row.source], device, arguments.turns)
            ratios += [] if isinstance(row.ours, clarinet.Session) else [ratio]
    if ratios:
        mean = judged(statistics.geometric_mean(ratios), 0 if is_gpu else MEAN_BAR)
        print(f"\nGeometric mean of the single functions: {mean}")


if __name__ == "__main__":
    main()
