"""Caches stay in place from run to run, and every result keeps its values all the same."""

import gc
import math
import multiprocessing
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce

import decoders
import numpy as np
import onnxruntime
import pytest
import turns
from onnx import TensorProto, helper
from support.arrays import assert_close
from support.harness import hardware
from support.onnx_models import parse

from clarinet import Session, SharedArray, nn, to_device
from clarinet.runtime.aliasing import copy_on_write, donation
from clarinet.runtime.arrays import buffer_of

BATCH, HEADS, WIDTH, CAPACITY = 2, 3, 5, 40
PLACES = pytest.mark.parametrize("place", [np.array, to_device], ids=["numpy", "device"])
RANDOM = np.random.default_rng(0)


def rows(count):
    return RANDOM.standard_normal((BATCH, HEADS, count, WIDTH), np.float32)


def needs_no_copy(place):
    if place is np.array and not (hardware().profile.reads_in_place and copy_on_write.can_map()):
        pytest.skip("NumPy arrays are copied to this device")


@pytest.fixture
def copies(monkeypatch):
    """Has an entry for each time that caches are copied."""
    calls, copied = [], donation.copied
    monkeypatch.setattr(donation, "copied", lambda *x: calls.append(None) or copied(*x))
    return calls


class Appending:
    """A traced function with two caches that grow, and a sum that shows what kernels have seen."""

    def __init__(self):
        def step(keys, values, new):
            longer = nn.concatenate([keys, new], 2), nn.concatenate([values, -new], 2)
            return (longer[0].sum(2) + 2 * longer[1].sum(2), *longer)

        self.session = Session(step)

    def first(self):
        return [rows(2), rows(2)]

    def feed(self, past, position):
        return {"keys": past[0], "values": past[1], "new": rows(2)}

    def expected(self, past, feed):
        return [
            np.concatenate([past[0], feed["new"]], 2),
            np.concatenate([past[1], -feed["new"]], 2),
        ]


class Updating:
    """The same with caches of a fixed length, which `TensorScatter` writes into."""

    def __init__(self):
        node, info = helper.make_node, helper.make_tensor_value_info
        shape = BATCH, HEADS, CAPACITY, WIDTH
        nodes = [
            node("Neg", ["new"], ["negated"]),
            node("TensorScatter", ["keys", "new", "starts"], ["k"]),
            node("TensorScatter", ["values", "negated", "starts"], ["v"]),
            node("Sum", ["k", "v", "v"], ["both"]),
            node("Constant", [], ["axes"], value_ints=[2]),
            node("ReduceSum", ["both", "axes"], ["sum"], keepdims=0),
        ]
        inputs = [info(name, TensorProto.FLOAT, shape) for name in ("keys", "values")]
        inputs += [info("new", TensorProto.FLOAT, (BATCH, HEADS, 2, WIDTH))]
        inputs += [info("starts", TensorProto.INT64, [BATCH])]
        outputs = [info(name, TensorProto.FLOAT, None) for name in ("sum", "k", "v")]
        graph = helper.make_graph(nodes, "updating", inputs, outputs)
        self.session = Session(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 24)])
        )

    def first(self):
        return [rows(CAPACITY), rows(CAPACITY)]

    def feed(self, past, position):
        starts = np.int64([2 * position, 2 * position + 3]) % CAPACITY
        return {"keys": past[0], "values": past[1], "new": rows(2), "starts": starts}

    def expected(self, past, feed):
        present = [x.copy() for x in past]
        for x, sign in zip(present, (1, -1), strict=True):
            for item, start in enumerate(feed["starts"]):
                x[item, :, start : start + 2] = sign * feed["new"][item, :, : CAPACITY - start]
        return present


@pytest.fixture(scope="module", params=[Appending, Updating], ids=["appending", "updating"])
def model(request):
    return request.param()


class State:
    """A run's caches, and a copy of what they should hold."""

    def __init__(self, model, arrays, values, position=0):
        self.model, self.arrays, self.values, self.position = model, arrays, values, position

    @classmethod
    def after(cls, steps, model, place):
        values = model.first()
        state = cls(model, list(map(place, values)), values)
        for _ in range(steps):
            state = state.next()
        return state

    def next(self, skipped=0, run=None):
        model, position = self.model, self.position + skipped
        feed = model.feed(self.arrays, position)
        total, *present = (run or model.session.run)(None, feed)
        values = model.expected(self.values, feed)
        np.testing.assert_allclose(total, values[0].sum(2) + 2 * values[1].sum(2), atol=1e-3)
        return State(model, present, values, position + 1)

    def check(self):
        for found, expected in zip(self.arrays, self.values, strict=True):
            np.testing.assert_array_equal(found, expected)

    def write(self, which):
        self.values = [x.copy() for x in self.values]
        self.values[which][1, 2, -1] = 7
        if isinstance(array := self.arrays[which], np.ndarray):
            array[1, 2, -1] = 7
        else:
            array.to_pyopencl().set(self.values[which])


@PLACES
def test_a_plain_loop_copies_its_caches_only_to_make_room(model, place, copies):
    needs_no_copy(place)
    state = State.after(8, model, place)
    copies.clear()
    for _ in range(7):
        state = state.next()
    assert not copies
    for _ in range(100):
        state = state.next()
    state.check()
    assert len(copies) <= (7 if isinstance(model, Appending) else 25 * (place is np.array))


@PLACES
def test_every_step_of_a_history_keeps_its_values(model, place):
    history = [State.after(3, model, place)]
    for _ in range(80):  # More than a process may have mappings.
        history.append(history[-1].next())
    for state in history:
        state.check()


@PLACES
@pytest.mark.parametrize("seed", range(6))
def test_results_keep_their_values_whatever_is_done_with_them(model, place, seed):
    choices, held = random.Random(seed), [State.after(3, model, place)]
    run_async = lambda *x: model.session.run_async(*x).result()  # noqa: E731
    actions = {
        lambda: held.append(held.pop().next()): 20,
        lambda: held.append(held[-1].next()): 6,
        lambda: held.append(held[-1].next(skipped=choices.randrange(-3, 3))): 3,
        lambda: held.append(held[-1].next(run=run_async)): 1,
        lambda: held.append(choices.choice(held).next()): 3,
        lambda: choices.choice(held).next() and None: 1,
        lambda: choices.choice(held).write(choices.randrange(2)): 3,
        lambda: choices.choice(held).check(): 3,
        lambda: len(held) > 1 and held.pop(choices.randrange(len(held))).check(): 14,
    }
    for action in choices.choices(list(actions), list(actions.values()), k=200):
        action()
    for state in held:
        state.check()


@PLACES
def test_caches_may_be_swapped_or_come_from_two_runs(model, place):
    a, b = State.after(5, model, place), State.after(5, model, place)
    State(model, a.arrays[::-1], a.values[::-1], 5).next().check()
    State(model, [b.arrays[0]] * 2, [b.values[0]] * 2, 5).next().check()
    c = State.after(5, model, place)
    State(model, [c.arrays[0], a.arrays[1]], [c.values[0], a.values[1]], 5).next().check()


def test_views_of_a_result_are_as_any_arrays(model):
    state = State.after(5, model, np.array)
    State(model, [x[::-1] for x in state.arrays], [x[::-1] for x in state.values], 5).next().check()
    view, expected = state.arrays[0][:, 1], state.values[0][:, 1].copy()
    state = state.next()
    for _ in range(5):
        state = state.next()
    np.testing.assert_array_equal(view, expected)
    view[...] = 0
    state.check()


def test_a_lone_array_that_is_joined_again_and_again_stays_contiguous():
    join = Session(lambda left, right: nn.concatenate([left, right], 1))
    tiles = RANDOM.integers(256, size=(5, 9, 7, 3), dtype=np.uint8)
    panorama = reduce(join, tiles)
    assert bytes(panorama.data.cast("B")) == np.concatenate(tiles, 1).tobytes()


@PLACES
def test_threads_branch_from_a_past_and_read_it_meanwhile(model, place):
    def branch(past, skipped):
        state = past.next(skipped)
        if skipped % 2:
            past.check()
        return state.next().next()

    with ThreadPoolExecutor(4) as threads:
        for _ in range(15):
            past = State.after(4, model, place)
            for state in threads.map(partial(branch, past), range(4)):
                state.check()
            past.check()


@PLACES
def test_a_run_that_is_cut_short_spoils_nothing(model, place, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    state = State.after(4, model, place)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("clarinet.runtime.plan.Plan.enqueue", interrupt)
        state.next()
    state.next().check()
    state.check()


def test_a_cache_can_go_to_out(model):
    state = State.after(4, model, to_device)
    feed = model.feed(state.arrays, 4)
    expected = model.expected(state.values, feed)
    targets = [to_device(np.zeros_like(expected[0])), np.zeros_like(expected[1])]
    names = [x.name for x in model.session.get_outputs()][1:]
    model.session.run(None, feed, out=dict(zip(names, targets, strict=True)))
    State(model, targets, expected).check()
    state.check()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_keeps_its_values(model):
    def check_later():
        is_done.wait()
        state.check()

    context, state = multiprocessing.get_context("fork"), State.after(4, model, np.array)
    is_done = context.Event()
    (child := context.Process(target=check_later)).start()
    state = state.next().next()
    is_done.set()
    child.join()
    assert child.exitcode == 0


@pytest.fixture(scope="module")
def passing():
    return Session(lambda x: (x, x[0, :4] + 1))


def test_an_input_that_is_an_output_shares_its_memory_until_either_is_written(passing):
    values = np.ones((64, 2048), np.float32)
    x = to_device(values)
    first, second = passing(x)[0], passing(x)[0]
    assert buffer_of(first) is buffer_of(second) is buffer_of(x)
    first.to_pyopencl().set(values * 2)
    passing.run(None, {"x": values * 3}, out={passing.get_outputs()[0].name: x})
    for array, factor in ((first, 2), (second, 1), (x, 3)):
        np.testing.assert_array_equal(array, values * factor)


def test_memory_that_the_caller_can_write_is_not_shared(passing):
    x = SharedArray((64, 2048), np.float32)
    result, _ = passing(x)
    with x.mapped() as array:
        array.fill(1)
    assert not result.numpy().any()


def test_a_numpy_result_that_is_passed_on_is_not_copied_again(passing, copies):
    needs_no_copy(np.array)
    history = [np.ones((64, 2048), np.float32)]
    for _ in range(5):
        history.append(passing(history[-1])[0])
    assert len(copies) == 1
    history[3][0] = 5
    np.testing.assert_array_equal(passing(history[3])[1], 6)
    assert [x[0, 0] for x in history] == [1, 1, 1, 5, 1, 1]


def test_a_lone_output_that_is_passed_on_is_ready_when_it_is_returned():
    session = Session(lambda x: x)
    for value in range(20):
        x = session(session(np.full((64, 4096), value, np.float32)))
        assert x[-1, -1] == value


@pytest.fixture(
    scope="module",
    params=["genai", pytest.param("community", marks=pytest.mark.sweep)],
)
def decoder(request, tmp_path_factory):
    path = decoders.save(tmp_path_factory.mktemp("decoder"), decoders.SIZES["tiny"], request.param)
    return Session(path), onnxruntime.InferenceSession(path)


@PLACES
@pytest.mark.parametrize("capacity", [0, pytest.param(80, marks=pytest.mark.sweep)])
def test_a_decoder_agrees_with_onnx_runtime_over_many_tokens(decoder, capacity, place, copies):
    size, ids = decoders.SIZES["tiny"], np.int64([[3, 1, 4, 1, 5]])
    ours = decoders.Conversation(decoder[0], size, capacity, place)
    theirs = decoders.Conversation(decoder[1], size, capacity)
    for _ in range(70):
        expected = theirs.step(ids)
        assert_close(ours.step(ids), expected)
        ids = expected[:, -1:].argmax(-1)
    for found, expected in zip(ours.past, theirs.past, strict=True):
        assert_close(np.asarray(found), expected)
    needs_no_copy(place)
    assert len(copies) <= 7  # Twice at the start, and beyond 8, 12, 16, 32 and 64 tokens.


@pytest.mark.sweep
@PLACES
@pytest.mark.parametrize("capacity", [0, 40])
def test_a_batch_whose_items_differ_in_length(decoder, capacity, place):
    """The shorter item's new rows overwrite what the last result shows as zeros."""
    size, mask = decoders.SIZES["tiny"], np.int64([[1, 1, 1, 1], [1, 1, 0, 0]])
    names, ids = decoders.cache_names("past_key_values", 0, 1), np.int64([[3, 1, 4, 1]] * 2)
    expected = [np.zeros((2, size.key_heads, capacity, size.head), np.float32)] * 4
    found = list(map(place, expected))
    for step in range(20):
        feed = {"input_ids": ids, "attention_mask": mask}
        if any(x.name == "position_ids" for x in decoder[1].get_inputs()):
            feed["position_ids"] = (mask.cumsum(1) - 1)[:, -ids.shape[1] :]
        before, earlier = found, expected
        _, *found = decoder[0].run(None, feed | dict(zip(names, found, strict=True)))
        _, *expected = decoder[1].run(None, feed | dict(zip(names, expected, strict=True)))
        for x, y in zip(before, earlier, strict=True) if step % 5 == 4 else ():
            assert_close(np.asarray(x), y)
        ids, mask = ids[:, :1] + 1, np.pad(mask, [(0, 0), (0, 1)], constant_values=1)


@pytest.mark.sweep
@pytest.mark.parametrize("capacity", [0, 24])
def test_a_decoder_in_half(capacity, tmp_path, copies):
    path = decoders.save(tmp_path, size := decoders.SIZES["tiny"]._replace(dtype=np.float16))
    ours = decoders.Conversation(Session(path), size, capacity, to_device)
    theirs = decoders.Conversation(onnxruntime.InferenceSession(path), size, capacity)
    for ids in np.arange(40).reshape(20, 1, 2)[: capacity // 2 or None]:
        # Both engines round to half after each of some twenty layers.
        assert turns.relative_l2([ours.step(ids)], [theirs.step(ids)]) < 5e-3
    assert len(copies) <= (1 if capacity else 6)


@PLACES
def test_a_merged_decoder_keeps_both_its_caches_in_place(place, copies):
    """As Whisper's, whose first step makes the encoder's keys, and whose others pass them on."""
    session = Session(
        parse("""
        g (float[1,2,n,8] new, float[1,2,p,8] k, float[1,2,p,8] v, float[1,m,8] audio, bool[1] use)
            => (float[1,2,q,8] keys, float[1,2,q,8] values, float[1,m,8] kept) {
            keys, values, kept = If(use) <
              then_branch = then () => (a, b, c) {
                a = Concat<axis=2>(k, new) b = Concat<axis=2>(v, new) c = Identity(audio)
              },
              else_branch = first () => (d, e, f) {d = Identity(new) e = Abs(new) f = Neg(audio)}
            >
        }""")
    )
    encoded, tokens = np.ones((1, 8192, 8), np.float32), RANDOM.random((31, 1, 2, 1, 8), np.float32)
    *present, kept = map(place, [tokens[0][:, :, :0]] * 2 + [encoded])
    for step, new in enumerate(tokens):
        if step == 17:
            copies.clear()
        *present, kept = session(new, *present, kept, np.array([step > 0]))
    np.testing.assert_array_equal(present, [np.concatenate(tokens, 2)] * 2)
    np.testing.assert_array_equal(kept, -encoded)
    needs_no_copy(place)
    assert not copies


def test_a_growing_cache_takes_little_more_than_its_size():
    session = Session(lambda past, new: nn.concatenate([past, new], 1))
    memory, new = hardware().open().memory, np.ones((4, 8, 256), np.float32)
    cache = session(to_device(new), new)
    gc.collect()
    before = memory.in_use
    while cache.shape[1] < 1100:
        cache = session(cache, new)
    assert memory.in_use - before < 1.2 * math.prod(cache.shape) * new.itemsize
