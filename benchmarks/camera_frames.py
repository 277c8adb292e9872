"""From a 720p NV12 frame to boxes, against OpenCV with ONNX Runtime, on 100 different frames.

    python benchmarks/camera_frames.py [--device gpu] [--threads 2] [YOLOX.onnx]

Without a file, the network is a small one with seeded weights and YOLOX's head. The boxes are
checked first. Each engine then starts afresh and takes the frames one after another, as from a
camera. The status is 1 if one of our frames after the third traces, builds, or takes twice the
median.
"""

import argparse
import logging
import os
import runpy
import statistics
import sys
import time
from pathlib import Path

import cv2
import networks
import numpy as np
import onnxruntime
import turns
from skimage import data

from clarinet.models import ObjectDetector

HEIGHT, WIDTH, FRAMES, WARM_UP = 720, 1280, 100, 3
MIN_SCORE, MAX_OVERLAP, CAPACITY = 0.35, 0.45, 100
EXAMPLE = Path(__file__).parents[1] / "examples" / "detect_objects.py"


def camera():
    """A pan across photos, so that the number of objects changes from frame to frame."""
    photos = [data.astronaut(), data.chelsea(), data.rocket(), data.coffee()]
    sized = [cv2.resize(x, (x.shape[1] * HEIGHT // len(x), HEIGHT)) for x in photos]
    strip = np.concatenate(sized, 1)
    for left in np.linspace(0, strip.shape[1] - WIDTH, FRAMES).astype(int):
        planar = cv2.cvtColor(strip[:, left : left + WIDTH], cv2.COLOR_RGB2YUV_I420)
        chroma = planar[HEIGHT:].reshape(2, -1).T.reshape(-1, WIDTH)
        yield np.concatenate([planar[:HEIGHT], chroma])


# Each engine is a function from a frame to boxes and their classes.


def peer(model, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    (image,) = session.get_inputs()
    size = np.array(image.shape[2:])
    cells = np.float32([(x, y, n) for n in (8, 16, 32) for y, x in np.ndindex(*size // n)])
    height, width = (round(n * min(size / (HEIGHT, WIDTH))) for n in (HEIGHT, WIDTH))

    def detect(frame):
        bgr = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_NV12), (width, height))
        gaps = 0, size[0] - height, 0, size[1] - width
        framed = cv2.copyMakeBorder(bgr, *gaps, cv2.BORDER_CONSTANT, value=(114,) * 3)
        rows = session.run(None, {image.name: cv2.dnn.blobFromImage(framed)})[0][0]
        likely = rows[:, 4] > MIN_SCORE  # No class can make up for less.
        rows, grid = rows[likely], cells[likely]
        scores, classes = rows[:, 4] * rows[:, 5:].max(1), rows[:, 5:].argmax(1)
        sides = np.exp(rows[:, 2:4]) * grid[:, 2:]
        starts = (rows[:, :2] + grid[:, :2]) * grid[:, 2:] - sides / 2
        rectangles = np.concatenate([starts, sides], 1)
        kept = cv2.dnn.NMSBoxesBatched(rectangles, scores, classes, MIN_SCORE, MAX_OVERLAP)
        best = list(kept)[:CAPACITY]
        boxes = np.concatenate([starts, starts + sides], 1)[best]
        whole = (WIDTH, HEIGHT) * 2
        return (boxes * whole / ((width, height) * 2)).clip(0, whole), classes[best]

    return detect


def with_detector(model, device):
    detector = ObjectDetector(model, min_score=MIN_SCORE, max_overlap=MAX_OVERLAP, device=device)

    def detect(frame):
        found = detector.detect(frame, "nv12")
        return [x.box for x in found], [x.class_id for x in found]

    return detect


def in_one_plan(model, device):
    os.environ["CLARINET_DEVICE"] = device
    session = runpy.run_path(EXAMPLE)["detector"](model, "nv12")

    def detect(frame):
        boxes, _, classes, count = session(frame)
        return boxes[:count], classes[:count]

    return detect


def matches(found, expected):
    """How many of the boxes have one of their class whose edges are within 4 pixels."""
    (ours, our_classes), (theirs, their_classes) = found, expected
    distances = np.abs(np.reshape(ours, (-1, 1, 4)) - np.reshape(theirs, (1, -1, 4))).max(2)
    return int(((distances < 4) & np.equal.outer(our_classes, their_classes)).any(1).sum())


class Compilations(logging.Handler):
    """Counts the log's signs of a trace that is being scheduled, and of a build."""

    count = 0

    def emit(self, record):
        self.count += hasattr(record, "progress")


def timed(detect, frames, compilations):
    """Milliseconds for each frame, and how many of those after the first few have compiled."""
    time.sleep(turns.PAUSE_BETWEEN_TURNS)
    times, late = [], 0
    for number, frame in enumerate(frames):
        before, start = compilations.count, time.perf_counter()
        detect(frame)
        times.append((time.perf_counter() - start) * 1e3)
        late += number >= WARM_UP and compilations.count > before
    return times, late


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", help="a YOLOX in ONNX")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    turns.limit_pocl(arguments.threads)
    cv2.setNumThreads(arguments.threads)
    model, frames = arguments.model or networks.yolox_like(), list(camera())
    logging.getLogger("clarinet").addHandler(compilations := Compilations())
    logging.getLogger("clarinet").setLevel(logging.DEBUG)
    ours = {"`ObjectDetector`": with_detector, "the example, in one plan": in_one_plan}

    # A resized pixel may differ by 1, so a box whose score lies on a threshold may come or go.
    expected = list(map(peer(model, arguments.threads), frames))
    for name, make in ours.items():
        found = list(map(make(model, arguments.device), frames))
        same = sum(map(matches, found, expected))
        counts = [sum(len(classes) for _, classes in x) for x in (found, expected)]
        print(f"{name}: {same} of {counts[0]} boxes are among the peer's {counts[1]}")
        if not same or same < 0.9 * max(counts):
            sys.exit("the boxes do not agree")

    print(
        "\n| engine | first frame, ms | median, ms | slowest after the third, ms | to the median |"
    )
    print("|---|--:|--:|--:|--:|")
    faults = []
    for name, make in {**ours, "OpenCV with ONNX Runtime": peer}.items():
        detect = make(model, arguments.device if name in ours else arguments.threads)
        times, late = timed(detect, frames, compilations)
        median, slowest = statistics.median(times), max(times[WARM_UP:])
        print(
            f"| {name} | {times[0]:.0f} | {median:.1f} | {slowest:.1f} | {slowest / median:.2f} |"
        )
        if late:
            faults.append(f"{name}: {late} frames after the third traced or built")
        if name in ours and slowest >= 2 * median:
            faults.append(f"{name}: a frame after the third took twice the median")
    print("\n" + "\n".join(faults or ["No frame after the third traced, built or lagged."]))
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
