"""Models whose shapes change from call to call, each with seeded inputs of many sizes."""

import importlib.util
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import networks
import numpy as np
import onnxruntime

from clarinet import hub

MINILM = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


class Workload(NamedTuple):
    label: str
    model: str | bytes
    sizes: Sequence
    feed: Callable
    """From a generator and one of `sizes` to the inputs by name."""
    ranges: dict | None = None
    """For `Session.prepare`. They cover `sizes`."""
    without_noise: dict | None = None
    """Inputs to replace, so that a model that draws random numbers can be checked."""

    def stream(self, count):
        """Feeds of `count` different sizes, or of all that there are."""
        random = np.random.default_rng(0)
        for index in random.permutation(len(self.sizes))[:count]:
            yield self.feed(random, self.sizes[index])


def minilm(file):
    def feed(random, length):
        ids = random.integers(1000, 30000, (1, length))
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}

    ranges = dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), (1, range(1, 513)))
    model = str(file or hub.download(*MINILM))
    return Workload("MiniLM, sentences of 5 to 128 tokens", model, range(5, 129), feed, ranges)


def ocr(file):
    """None if there is no recognizer to be had."""
    if not (model := file or _rapidocrs_recognizer()):
        return None

    def feed(random, size):
        batch, width = size
        return {"x": random.uniform(-1, 1, (batch, 3, 48, width)).astype(np.float32)}

    batches, widths = range(1, 7), range(100, 801)
    label = "PP-OCR recognizer, 1 to 6 lines of 100 to 800 pixels"
    sizes = list(itertools.product(batches, widths))
    return Workload(label, str(model), sizes, feed, {"x": (batches, 3, 48, widths)})


def _rapidocrs_recognizer():
    for spec in filter(None, map(importlib.util.find_spec, ("rapidocr", "rapidocr_onnxruntime"))):
        if found := sorted(Path(spec.origin).parent.glob("models/*_rec_*.onnx")):
            return found[-1]
    return None


def piper(file):
    def feed(random, phonemes):
        # Piper marks the start with 1 and the end with 2, and puts a 0 after each id but the last.
        ids = np.zeros((1, 2 * phonemes + 3), np.int64)
        ids[0, ::2] = 1, *random.integers(14, 60, phonemes), 2
        scales = np.float32([0.667, 1, 0.8])  # Noise, length, and the noise of the durations.
        return {"input": ids, "input_lengths": np.int64([ids.size]), "scales": scales}

    label, model = "Piper, sentences of 10 to 100 phonemes", str(file or hub.download(*PIPER))
    quiet = {"scales": np.float32([0, 1, 0])}
    return Workload(label, model, range(10, 101), feed, without_noise=quiet)


def gru(_):
    def feed(random, steps):
        return {"sequence": random.standard_normal((steps, 1, 64), np.float32)}

    label, steps = "a two-way GRU of 128 units, 100 to 600 steps", range(100, 601)
    return Workload(label, networks.two_way_gru(64, 128), steps, feed, {"sequence": (steps, 1, 64)})


def detector(_):
    def feed(_, contrast):
        """The more contrast, the more scores pass the threshold."""
        noise = np.random.default_rng(int(contrast * 1000)).uniform(-1, 1, (1, 3, 256, 256))
        return {"image": np.round(noise * contrast).astype(np.float32)}

    peer = onnxruntime.InferenceSession(model := networks.detector(256))
    by_count = {peer.run(None, feed(None, x))[0].size: x for x in np.linspace(40, 127, 200)}
    label = "a convolution, `NonMaxSuppression` and `Gather`, with a new count in each frame"
    return Workload(label, model, list(by_count.values()), feed)


WORKLOADS = {x.__name__: x for x in (minilm, ocr, piper, gru, detector)}
