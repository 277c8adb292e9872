"""Clarinet's vision functions against OpenCV's, on 3840x2160 uint8, taken in turns.

    python benchmarks/versus_opencv.py [--device gpu] [ROW ...]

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

HEIGHT, WIDTH = 2160, 3840
REPLICATE = cv2.BORDER_REPLICATE
MATRIX = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 10, 1.1)
HARRIS_THRESHOLD = 1e-4


class Row(NamedTuple):
    ours: Callable
    peer: Callable
    agrees: Callable
    """Whether our result is the peer's."""
    source: str = "gray"


def frames():
    """Photos side by side at their own size, so that edges and corners are as dense as in one."""
    photos = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]
    strip = np.concatenate([x[:300] for x in photos], 1)
    rgb = np.pad(strip, ((0, HEIGHT - 300), (0, WIDTH - strip.shape[1]), (0, 0)), "symmetric")
    nv12 = vision.convert_color(rgb, "rgb", "nv12", device="reference")
    return {"gray": cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), "nv12": nv12}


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
        "resize to 1600x900": Row(
            lambda x: vision.resize(x, (900, 1600), device=device),
            lambda x: cv2.resize(x, (1600, 900)),
            within(1),
        ),
        "affine warp": Row(
            lambda x: vision.warp_affine(x, MATRIX, device=device),
            lambda x: cv2.warpAffine(x, MATRIX, (WIDTH, HEIGHT), borderMode=REPLICATE),
            # Its OpenCL path rounds positions to a 32nd of a pixel.
            lambda a, b: np.mean(np.abs(a.astype(int) - b) <= 1) >= 0.99,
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
    print(f"| {name} | {ours * 1e3:.3f} | {peer * 1e3:.3f} | {peer / ours:.2f} |", flush=True)
    return peer / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", help="the beginnings of their names")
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
    print(f"{device.name}; OpenCV {cv2.__version__}; {arguments.threads} threads\n")
    print("| function | Clarinet, ms | OpenCV, ms | ratio |\n|---|--:|--:|--:|")
    images, ratios = frames(), []
    for name, row in rows(images["gray"], device).items():
        if name.lower().startswith(tuple(x.lower() for x in arguments.rows) or ""):
            ratio = compare(name, row, images[row.source], device, arguments.turns)
            ratios += [] if isinstance(row.ours, clarinet.Session) else [ratio]
    if ratios:
        print(f"\nGeometric mean of the single functions: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
