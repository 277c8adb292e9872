"""What all vision functions have in common: how they are called, and what a call costs."""

from functools import partial

import cv2
import numpy as np
import pytest
from onnx import helper
from support.harness import built, executor, hardware, trace
from support.images import noise, photo
from support.onnx_models import make_model, run_onnxruntime

from clarinet import DeviceArray, InputError, Session, to_device, vision
from clarinet.opencl import Queue
from clarinet.runtime.executors import OpenCLExecutor
from clarinet.vision import calls

GRAY = photo()[100:197, 200:331]
SIZES = (64, 96), (80, 128), (97, 131), (50, 333), (211, 75)


@pytest.fixture
def compiled(monkeypatch):
    """The names of the kernels in each executable that is loaded from now on."""
    plans, load = [], OpenCLExecutor.load

    def recorded(self, executable, weights):
        plans.append(set(executable.sources))
        return load(self, executable, weights)

    calls._program.cache_clear()
    monkeypatch.setattr(OpenCLExecutor, "load", recorded)
    return plans


@pytest.mark.quick
def test_results_live_where_the_inputs_do(device):
    on_device = to_device(GRAY, device)
    for function in (vision.median_blur, lambda x, **k: vision.fast_corners(x, 20, **k)):
        expected, found = function(GRAY, device=device), function(on_device)
        assert isinstance(expected, np.ndarray)
        assert isinstance(found, DeviceArray)
        assert found.device == on_device.device
        assert np.array_equal(found.numpy(), expected)


@pytest.mark.quick
def test_a_list_inside_a_trace(device):
    def strongest(x):
        return vision.fast_corners(x, 20)[:, 2] * 2

    session = Session(strongest, device=device)
    for image in (GRAY, GRAY[::-1] // 2, np.zeros_like(GRAY)):
        expected = [2 * x.response for x in cv2.FastFeatureDetector_create(20).detect(image.copy())]
        assert session(image).tolist() == expected


def test_new_matrices_and_thresholds_cost_no_plan(compiled):
    for step in range(3):
        moved = vision.warp_affine(GRAY, [[1.0, 0, step], [0, 1, 0]])
        assert np.array_equal(moved[:, step:], GRAY[:, : GRAY.shape[1] - step])
        assert np.array_equal(vision.threshold(GRAY, 50 * step) > 0, 50 * step < GRAY)
    assert len(compiled) == 2


def test_another_number_of_points_compiles_nothing(compiled, one_class_of_sizes):
    points = vision.fast_corners(GRAY, 20)
    compiled.clear()
    for count, image in ((40, GRAY), (7, GRAY), (99, GRAY), (50, to_device(GRAY))):
        ends, found = vision.optical_flow(image, image, points[:count], levels=1)
        assert np.array_equal(ends, points[:count, :2])
        assert found.shape == (count,)
    assert len(compiled) == 1


@pytest.mark.parametrize(
    ("function", "executables"),
    [
        (partial(vision.canny, low=60, high=140), 1),
        (partial(vision.letterbox, size=(64, 48)), 1),
        (partial(vision.warp_affine, matrix=np.eye(2, 3)), 1),
        (vision.equalize_histogram, 1),
        (
            partial(vision.resize, size=(20, 30), interpolation="bicubic", antialias=True),
            len(SIZES),
        ),
    ],
)
def test_a_new_size_builds_no_kernel(function, executables, compiled):
    if hardware().kind != "cpu":
        pytest.skip("a GPU has kernels for each class of sizes")
    for size in SIZES:
        image = noise(*size)
        assert np.array_equal(function(image), function(image, device="reference"))
    assert compiled == [compiled[0]] * executables


def test_long_rows_of_whole_vectors_share_kernels_of_their_own(compiled):
    if hardware().kind != "cpu":
        pytest.skip("a GPU has kernels for each class of sizes")
    for size in [(9, 256), (30, 320), (7, 257), (8, 64), (12, 1920)]:
        image = noise(*size)
        blurred = vision.gaussian_blur(image, 3)
        assert np.array_equal(blurred, vision.gaussian_blur(image, 3, device="reference"))
    assert len(compiled) == 2


def test_steps_on_pixels_join_their_neighbours():
    def edge_mask(x):
        dx, dy = vision.sobel(vision.gaussian_blur(x, 5))
        return vision.bitwise_not(vision.threshold(vision.magnitude(dx, dy, "l1"), 100))

    steps = built(executor(), trace(edge_mask, GRAY)).steps
    assert [step.name.partition("_")[0] for step in steps] == ["stencil", "stencil"]


def test_a_frame_goes_through_a_model_in_one_plan_and_one_upload(compiled, monkeypatch):
    weights = np.random.default_rng(0).normal(size=(4, 3, 3, 3)).astype(np.float32)
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["features"]),
        helper.make_node("GlobalAveragePool", ["features"], ["y"]),
    ]
    model = make_model(nodes, {"x": (1, 3, 32, 40)}, constants={"w": weights})
    network = Session(model, device="reference")

    def detect(frame):
        rgb = vision.resize(vision.convert_color(frame, "nv12", "rgb"), (32, 40))
        return network((rgb / 255 - 0.5).transpose(2, 0, 1)[None])

    pipeline = Session(detect, fallback=False)
    frame = vision.convert_color(photo("astronaut")[:96, :160], "rgb", "nv12", device="reference")
    pipeline(frame)
    uploads, write = [], Queue.write
    for limit in ("planned_blocks._LARGEST_UPLOADED", "loaded.MOST_BYTES"):  # All are written.
        monkeypatch.setattr(f"clarinet.runtime.{limit}", 0)
    monkeypatch.setattr(Queue, "write", lambda *x: (uploads.append(x[2].shape), write(*x)))
    found = pipeline(np.asfortranarray(frame))  # A CPU would read a plain array where it lies.

    assert (len(compiled), uploads) == (1, [frame.shape])
    # In floats, because OpenCV's resizing of bytes darkens them a little on average.
    rgb = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12).astype(np.float32)
    rgb = cv2.resize(rgb, (40, 32)).round()
    feed = {"x": (rgb / np.float32(255) - 0.5).transpose(2, 0, 1)[None]}
    np.testing.assert_allclose(found, run_onnxruntime(model, feed)[0], atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vision.gaussian_blur(GRAY, 4), "gaussian_blur: size has to be odd"),
        (lambda: vision.dilate(GRAY, border="wrap"), "border.*replicate"),
        (lambda: vision.sobel(GRAY[0]), r"\(height, width\)"),
        (lambda: vision.median_blur(GRAY[:0]), "not empty"),
        (lambda: vision.erode(GRAY > 9), "booleans"),
        (lambda: vision.canny("photo.jpg", 1, 2), "image must be an array of numbers"),
        (lambda: vision.fast_corners(noise(9, 9, 3), 20), "convert_color makes it gray"),
        (lambda: vision.warp_affine(GRAY, np.eye(3)), r"shape \(2, 3\)"),
        (lambda: vision.resize(GRAY, (0, 5)), "size"),
        (lambda: vision.add(GRAY, GRAY.T), "97, 131"),
        (lambda: vision.optical_flow(GRAY, GRAY, [1, 2, 3]), "rows that start with x and y"),
    ],
)
def test_a_wrong_call_says_why(call, message):
    with pytest.raises(InputError, match=message):
        call()
