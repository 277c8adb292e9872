"""Transformers at any batch and length, against ONNX Runtime. `make models` runs them all."""

import math

import decoders
import numpy as np
import onnx
import pytest
from support import encoders
from support.arrays import Random
from support.harness import PROFILES, hardware
from support.onnx_models import run_onnxruntime
from support.symbolic import Trace

from clarinet import Session, hub, tools
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.passes import optimize
from clarinet.runtime.schedule import schedule
from clarinet.symbolic import simplified


def minilm(file):
    try:
        return str(hub.download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"))
    except hub.OfflineError as error:
        pytest.skip(str(error))


def sentences(batch, length):
    """Seeded tokens. Each sentence but the first is padded at its end."""
    tokens = np.random.default_rng(length).integers(1000, 30000, (batch, length))
    mask = np.arange(length) < length - 2 * np.arange(batch)[:, None]
    return {
        "input_ids": tokens * mask,
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros_like(tokens),
    }


def relative_l2(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def error(session, model, feed):
    return relative_l2(*session.run(None, feed), *run_onnxruntime(model, feed))


@pytest.mark.sweep
def test_minilm_matches_and_a_new_length_builds_no_kernel(monkeypatch):
    model = minilm("model.onnx")
    session, programs, needed = Session(model, fallback=False), hardware().open().programs, []
    require = programs.require
    monkeypatch.setattr(programs, "require", lambda *x: needed.append(set(x[0])) or require(*x))
    # All multiples of every vector's width, so that they say nothing of the lengths to come.
    for length in (16, 32, 48, 64, 128, 5, 8, 12, 17, 31, 33, 97, 120):
        assert error(session, model, sentences(1, length)) <= 2e-4
    if (
        hardware().profile.runs_items_in_turn
    ):  # Elsewhere tiles and cooperative reductions grow with the length.
        assert set().union(*needed[5:]) <= set().union(*needed[:5])


@pytest.mark.sweep
def test_minilm_at_any_batch_and_length():
    model = minilm("model.onnx")
    session = Session(model, fallback=False)
    for batch, length in [(2, 9), (1, 1), (1, 3), (3, 37), (12, 32), (2, 512)]:
        assert error(session, model, sentences(batch, length)) <= 2e-4


@pytest.mark.sweep
def test_quantized_minilm_is_as_near_to_the_float_model_as_onnxruntime_is():
    """Where a float's last bit moves a rounding, the later layers' roundings all fall otherwise."""
    model, exact = minilm("model_quantized.onnx"), minilm("model.onnx")
    session = Session(model, fallback=False)
    for feed in (sentences(1, 12), sentences(3, 37), sentences(2, 120)):
        (found,), (expected,) = session.run(None, feed), run_onnxruntime(model, feed)
        (truth,) = run_onnxruntime(exact, feed)
        cost_of_quantizing = relative_l2(expected, truth)
        assert relative_l2(found, expected) <= math.sqrt(2) * cost_of_quantizing
        assert relative_l2(found, truth) <= 1.25 * cost_of_quantizing


@pytest.mark.sweep
def test_quantized_minilm_matches_wherever_it_is_given_the_same_roundings():
    model, feed = onnx.load(minilm("model_quantized.onnx")), sentences(2, 120)
    graph = model.graph
    rounded = [x.output[0] for x in graph.node if x.op_type == "DynamicQuantizeLinear"]
    graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, rounded))
    expected, *roundings = run_onnxruntime(model, feed)

    given = {f"given {name}": x for name, x in zip(rounded, roundings, strict=True)}
    graph.input.extend(map(onnx.helper.make_empty_tensor_value_info, given))
    for node in graph.node:
        node.input[:] = [f"given {name}" if name in rounded else name for name in node.input]
    found, *own = Session(model, fallback=False).run(None, feed | given)
    assert relative_l2(found, expected) <= 2e-4
    steps = np.concatenate(
        [(a.astype(int) - b).ravel() for a, b in zip(own, roundings, strict=True)]
    )
    assert np.abs(steps).max() <= 1
    assert np.mean(steps != 0) <= 1e-4


@pytest.mark.sweep
def test_an_image_encoder():
    model = encoders.image_encoder()
    assert error(Session(model, fallback=False), model, {"pixels": Random()(3, 3, 32, 32)}) <= 2e-4


@pytest.mark.parametrize(
    "shapes", [[(2, 11)], pytest.param([(1, 77), (3, 5), (2, 1)], marks=pytest.mark.sweep)]
)
def test_a_text_encoder(shapes):
    model = encoders.text_encoder()
    session = Session(model, fallback=False)
    for shape in shapes:
        tokens = np.random.default_rng(0).integers(0, encoders.VOCABULARY, shape)
        assert error(session, model, {"tokens": tokens}) <= 2e-4


@pytest.mark.parametrize("has_free_batch", [False, True])
@pytest.mark.parametrize("profile", PROFILES)
def test_a_layer_is_six_products_attention_and_two_norms(profile, has_free_batch):
    session = Session(encoders.image_encoder(), device="reference")
    traced = Trace(session, [Random()(3, 3, 32, 32)], lambda _, axis: has_free_batch and axis == 0)
    graph = optimize(traced.graph.mapped_extents(simplified))
    steps = schedule(graph, Emitter(PROFILES[profile]), {}).steps
    kinds = [step.name.partition("_")[0] for step in steps]
    layer = ["normalize", "gemm", "gemm", "gemm", "flash", "gemm", "normalize", "gemm", "gemm"]
    start = kinds.index("normalize") + 1
    assert kinds[start : start + 18] == layer * 2


def test_a_further_layer_of_a_decoder_takes_a_token_eight_launches(tmp_path):
    def launches(layers):
        model = decoders.save(tmp_path, decoders.Size(layers, 256, 512, 4, 2, 256, np.float16))
        feed = {"input_ids": np.zeros((1, 1), "i8"), "attention_mask": np.ones((1, 101), "i8")}
        names = decoders.cache_names("past_key_values", *range(layers))
        feed |= dict.fromkeys(names, np.zeros((1, 2, 100, 64), "f2"))
        return len(tools.inspect(model, feed, target="amd-rdna3").steps)

    assert launches(3) - launches(2) <= 8
