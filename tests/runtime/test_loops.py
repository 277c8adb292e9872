"""Recurrent layers and loops: one executable for every length, and no Python between rounds."""

import numpy as np
import pytest
from onnx.helper import make_node as node
from support import harness
from support.arrays import Random, assert_close
from support.onnx_models import make_model, parse, run_onnxruntime

from clarinet import Session, nn
from clarinet.frontends import control
from clarinet.ir import limits
from clarinet.ir.tensor import as_tensor
from clarinet.nn.integer.products import matmul_sums
from clarinet.nn.recurrent import scan
from clarinet.opencl import Batch
from clarinet.runtime.executors import OpenCLExecutor

random = Random()


@pytest.fixture
def executables(monkeypatch, one_class_of_sizes):
    found, compile = [], OpenCLExecutor.compile

    def noting(self, traced):
        found.append((loaded := compile(self, traced)).executable)
        return loaded

    monkeypatch.setattr(OpenCLExecutor, "compile", noting)
    return found


def check(model, feeds):
    session = Session(model, fallback=False)
    for feed in feeds:
        for found, wanted in zip(
            session.run(None, feed), run_onnxruntime(model, feed), strict=True
        ):
            assert_close(found, wanted)
    return session


def two_way(operator, gates, units, lengths=""):
    shapes = {"w": (2, gates * units, 3), "r": (2, gates * units, units)}
    layer = node(
        operator,
        ["x", "w", "r", "", lengths],
        ["y", "h"],
        direction="bidirectional",
        hidden_size=units,
    )
    inputs = {"x": ["time", "batch", 3]} | ({lengths: np.int32([1])} if lengths else {})
    model = make_model([layer], inputs, ["y", "h"], {k: random(*v) / 4 for k, v in shapes.items()})
    if lengths:
        model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "batch"
    return model


def test_a_layer_with_lengths_serves_every_length_and_batch(executables):
    feeds = [
        {"x": random(time, len(lengths), 3), "n": np.int32(lengths)}
        for time, lengths in [(5, [5, 2]), (1, [1]), (40, [7, 40, 1]), (2, [2, 1])]
    ]
    check(two_way("LSTM", 4, 5, "n"), feeds)
    assert len(executables) == 1


def test_launches_do_not_grow_with_the_length(executables, monkeypatch):
    # The largest batch is worth sharing between the cores.
    sizes = (3, 1), (300, 1), (9, 70)
    session = check(two_way("GRU", 3, 16), [{"x": random(*size, 3)} for size in sizes])
    (executable,) = executables
    if executable.persistent:
        monkeypatch.setattr(Batch, "repeated", lambda _: pytest.fail("the host enqueues rounds"))
        session(random(77, 2, 3))


COUNTED = """g (float[n, 3] x, int64 skipped) => (float[3] y, float[m, 3] rows)
    <int64 zero = {0}, float[3] start = {1, 2, 3}> {
    shape = Shape(x)
    length = Gather(shape, zero)
    count = Sub(length, skipped)
    y, rows = Loop(count, "", start) <
        body = b (int64 i, bool c, float[3] v) => (bool d, float[3] w, float[3] row) {
        d = Identity(c)
        picked = Gather(x, i)
        row = Mul(v, picked)
        w = Sin(row)
    }>
}"""


def test_a_count_of_rounds_may_be_any_number(executables):
    sizes = (4, 1), (1, 0), (1, 1), (2, 5), (1500, 0)
    check(parse(COUNTED), [{"x": random(n, 3), "skipped": np.array(k)} for n, k in sizes])
    assert len(executables) == 1


WHILE = """g (float[2] x, int64 first, int64 end, int64 most) => (float[2] y, int64 last)
    <int64 one = {1}> {
    go = Greater(most, first)
    y, last = Loop(most, go, x, first) <
        body = b (int64 i, bool c, float[2] v, int64 j) => (bool d, float[2] w, int64 k) {
        w = Add(v, x)
        k = Add(one, j)
        d = Less(k, end)
    }>
}"""


def test_a_condition_on_a_counter_becomes_a_count(executables):
    numbers = (2, 7, 99), (-3, 70, 9), (5, 1, 99), (5, 6, 99), (8, 20, 8)
    feeds = [dict(zip(["first", "end", "most"], map(np.array, x), strict=True)) for x in numbers]
    check(parse(WHILE), [{"x": random(2), **feed} for feed in feeds])
    executable, _ = executables  # The second is for a loop that does not start.
    loops = [x for step in executable.all_steps() for x in getattr(step, "loops", ())]
    assert not any(x.flag for x in loops)


UNTIL = """g (float[n] x, float end) => (float[n] y, float[m] peaks)
    <bool go = {1}, float one = {1}> {
    y, peaks = Loop("", go, x) <
        body = b (int64 i, bool c, float[n] v) => (bool d, float[n] w, float peak) {
        w = Add(v, one)
        peak = ReduceMax<keepdims = 0>(w)
        d = Less(peak, end)
    }>
}"""


def test_the_count_of_a_condition_causes_no_new_trace(executables):
    # The long state is worth sharing between the cores.
    sizes = (3, 5), (3, 1), (3, 64), (3, 65), (7, 1000), (200_000, 70), (200_000, 3)
    feeds = [{"x": np.zeros(n, np.float32), "end": np.array(end, np.float32)} for n, end in sizes]
    check(parse(UNTIL), feeds)
    assert len(executables) == 1


def test_rows_go_on_beyond_their_first_room(monkeypatch):
    monkeypatch.setattr(control, "_MOST_FIRST_ROWS", 3)
    feeds = [{"x": np.zeros(2, np.float32), "end": np.array(end, np.float32)} for end in (4, 3, 14)]
    check(parse(UNTIL), feeds)


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROUNDS", 300)

    def count_up(x):
        return control.loop(lambda _, v: control.Round(v[0] > 0, [v[0] + 1]), [x])[0]

    with pytest.raises(limits.LimitError, match="not ended after 300 rounds"):
        Session(count_up)(np.float32(1))


def running_softmax(x):
    def body(_, given):
        state = nn.softmax(given[0] + given[1])
        return control.Round(as_tensor(True), [state], [state * 2])

    last, stacks = control.loop(body, [x[0]], as_tensor(x.extents[0]), sequences=[x[::-1]])
    return [*last, *stacks]


def test_the_host_enqueues_a_gpus_rounds():
    harness.needs_groups_of(256)
    case = harness.Case("softmax", running_softmax, [random(5, 3)])
    others = [[random(n, 3)] for n in (1, 1100)]
    harness.check_cases([case], "desktop", symbolic=lambda _, axis: axis == 0, others=others)


def recurrence(step, *, reverse=False):
    return lambda x: scan(lambda y, state: (step(y, state[0]),), x, (x[0],), reverse=reverse)[0]


def test_a_gpu_runs_small_cells_in_one_launch():
    harness.needs_groups_of(256)
    square, table = random(37, 37) / 6, random(9)
    integers = as_tensor((random(37, 37) * 20).astype(np.int8))
    forth = recurrence(lambda y, h: nn.tanh(y + nn.matmul(h, square)))
    back = recurrence(lambda y, h: y + nn.take(table, (h > 0).astype("int32") * 7), reverse=True)
    exact = recurrence(lambda y, h: (matmul_sums(h, 3, integers, None) + y).astype("int8"))

    def layers(x):
        return [forth(x), back(x), exact((x * 20).astype("int8"))]

    case, others = harness.Case("cells", layers, [random(5, 2, 37)]), [(1, 1), (30, 3)]
    built = harness.check_cases(
        [case],
        "desktop",
        symbolic=lambda _, axis: axis < 2,
        others=[[random(*size, 37)] for size in others],
    )
    assert harness.count(built, "recurrence") == 1


def test_items_of_a_batch_that_meet_share_a_work_group():
    harness.needs_groups_of(256)
    case = harness.Case("swap", recurrence(lambda y, h: y + h[::-1] / 2), [random(6, 3, 4)])
    built = harness.check_cases([case], "desktop")
    assert [x.work_items for x in built.steps if x.name.startswith("recurrence")] == [256]


def test_a_body_can_be_tuned(tmp_path):
    if harness.hardware().profile.recurrent_weight_bytes:
        pytest.skip("the device runs the whole loop as one kernel")
    x, add_up = random(5, 2, 8), recurrence(lambda y, h: y + h)
    file = tmp_path / "tuning.json"
    found = Session(add_up, tuning="rapid", tuning_file=file, specialize=True)(x)
    assert_close(found, x[0] + np.cumsum(x, 0))
    assert "Map of float32[2, 8], float32[2, 8]" in file.read_text()
