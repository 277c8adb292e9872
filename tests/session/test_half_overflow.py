"""A value beyond half's range gives one warning and the right result, however a run is made."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import numpy_helper
from support.arrays import Random
from support.harness import built, compiled, executor, hardware, trace
from support.oclgrind import IS_WATCHING
from support.onnx_models import parse, run_onnxruntime
from support.symbolic import Trace

from clarinet import OverflowWarning, Session, SharedArray, nn, to_device
from clarinet.ir.graph import Graph
from clarinet.ir.reads import read_count
from clarinet.ir.state import Variable
from clarinet.kernels.codegen.overflow import FLAGS
from clarinet.runtime.guards import GuardedGraph
from clarinet.runtime.overflow import HalfOverflowError
from clarinet.symbolic import simplified

random = Random()
UP, DOWN = random(16, 32), random(32, 16) / 1e3
TAME, WILD = random(5, 16), random(5, 16) * 300


def relative_l2(found, expected):
    assert found.dtype == expected.dtype
    found, expected = found.astype(float), expected.astype(float)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def with_weights(text, dtype):
    model = parse(text)
    for name, value in (("up", UP), ("down", DOWN)):
        model.graph.initializer.append(numpy_helper.from_array(value.astype(dtype), name))
    return model


def squared_relu(dtype):
    declared = {"float16": "float16", "float32": "float"}[dtype]
    return with_weights(
        f"""g ({declared}[n, 16] x) => ({declared}[n, 16] y) {{
            wide = MatMul(x, up)  active = Relu(wide)  squared = Mul(active, active)
            y = MatMul(squared, down)
        }}""",
        dtype,
    )


def expected(x):
    return (np.maximum(x.astype("f4") @ UP, 0) ** 2 @ DOWN).astype(x.dtype)


@pytest.fixture(params=["float16", "float32"])
def case(request):
    """A session that has run without overflowing, and an input on which it will."""
    dtype = request.param
    session = Session(squared_relu(dtype), precision="fp16" if dtype == "float32" else "fp32")
    session(TAME.astype(dtype))
    return session, WILD.astype(dtype)


def one_warning(action, match="'squared'"):
    with pytest.warns(OverflowWarning, match=match) as caught:
        result = action()
    assert len(caught) == 1
    return result


@pytest.mark.parametrize(
    "run",
    [
        lambda session, x: session(x),
        lambda session, x: session.run(None, {"x": x})[0],
        lambda session, x: session.run_async(None, {"x": x}).result()[0],
        lambda session, x: session.run(None, {"x": x}, out={"y": np.empty_like(x)})[0],
    ],
    ids=["call", "run", "run_async", "out"],
)
def test_the_run_is_repeated_and_later_ones_are_silent(case, run):
    session, x = case
    (oracle,) = run_onnxruntime(squared_relu(x.dtype.name), {"x": x})
    assert relative_l2(one_warning(lambda: run(session, x)), oracle) <= 2e-3
    assert relative_l2(run(session, x), oracle) <= 2e-3


def test_the_tensor_stays_wide_at_other_shapes(case):
    session, x = case
    one_warning(lambda: session(x))
    assert relative_l2(session(x[:3]), expected(x[:3])) <= 2e-3


def test_a_run_on_device_arrays_learns_of_it_at_the_next_read(case):
    session, x = case
    spoiled = session(to_device(x))
    one_warning(spoiled.numpy, "'squared'.*may be wrong")
    assert relative_l2(session(to_device(x)).numpy(), expected(x)) <= 2e-3


def test_mapping_a_shared_array_is_a_read(case):
    session, x = case
    target = SharedArray(x.shape, x.dtype)
    session.run(None, {"x": to_device(x)}, out={"y": target})
    with pytest.warns(OverflowWarning, match="may be wrong"), target.mapped():
        pass


def test_the_first_run_on_device_arrays_is_right():
    session, x = Session(squared_relu("float16")), WILD.astype("float16")
    assert relative_l2(one_warning(lambda: session(to_device(x))).numpy(), expected(x)) <= 2e-3


@pytest.mark.skipif(IS_WATCHING, reason="Oclgrind aborts when threads share a queue")
def test_every_thread_gets_the_right_result(case):
    session, x = case

    def run_in_threads():
        with ThreadPoolExecutor(4) as threads:
            return list(threads.map(session, [x] * 12))

    assert all(relative_l2(y, expected(x)) <= 2e-3 for y in one_warning(run_in_threads))


def test_one_warning_names_all_layers_of_a_residual_stream():
    weights = np.float32(np.eye(16) / 2)

    def stream(x):
        for _ in range(6):
            x = x + nn.matmul(x, weights)
        return x / 1e3

    x = np.full((3, 16), 20_000, np.float16)
    found = one_warning(lambda: Session(stream)(x), "MatMul 3; node MatMul 4; node MatMul 5")
    np.testing.assert_allclose(found, 20 * 1.5**6, rtol=2e-3)


MODELS = {
    "a product that is computed wider": """
        square = Gemm<transB=1, alpha=2.0>(x, x)  y = Softmax(square)""",
    "a sum": """
        powers = ReduceSumSquare<axes=[1]>(x)  norm = Sqrt(powers)  y = Div(x, norm)""",
    "a cast before arithmetic": """
        wide = Cast<to=1>(x)  power = Mul(wide, wide)  half = Cast<to=10>(power)
        mixed = MatMul(half, up)  size = Abs(mixed)  y = Log(size)""",
    "a concatenation": """
        power = Mul(x, x)  both = Concat<axis=0>(power, x)  mixed = MatMul(both, up)
        size = Abs(mixed)  y = Log(size)""",
    "an output that is also read": """
        power = Mul(x, x)  y = ReduceLogSum<axes=[1]>(power)  z = Identity(power)""",
    "constants": """
        big = Constant<value=float[1] {1000}>()  half = Cast<to=10>(big)  square = Mul(half, half)
        root = Sqrt(square)  y = Div(x, root)""",
    "a large count": """
        tiles = Constant<value=int64[2] {30, 30}>()  many = Tile(x, tiles)  size = Size(many)
        count = Cast<to=10>(size)  square = Mul(x, x)  y = Div(square, count)""",
    "large weights": """
        big = Constant<value=float[1] {300}>()  half = Cast<to=10>(big)  scaled = Mul(up, half)
        square = Mul(scaled, scaled)  size = Abs(x)  mixed = MatMul(size, square)
        y = Log(mixed)""",
    "between segments": """
        power = Mul(x, x)  peak = ReduceMax<keepdims=0>(power)  low = ReduceMin<keepdims=0>(power)
        differ = Greater(peak, low)
        y = If(differ) <then_branch = t () => (float16[5, 16] a) { a = Sqrt(power) },
                        else_branch = e () => (float16[5, 16] b) { b = Identity(x) }>""",
}


@pytest.mark.parametrize("device", ["auto", "reference"])
@pytest.mark.parametrize("body", MODELS.values(), ids=MODELS)
@pytest.mark.filterwarnings("ignore::clarinet.OverflowWarning")
def test_a_float16_model_gives_what_float32_does(body, device):
    def model(dtype, declared):
        text = body if dtype == "float16" else body.replace("float16", "float").replace("=10", "=1")
        outputs = f"{declared}[] y" + f", {declared}[] z" * (" z = " in body)
        return with_weights(f"g ({declared}[5, 16] x) => ({outputs}) {{ {text} }}", dtype)

    x = WILD.astype("float16")
    wanted = run_onnxruntime(model("float32", "float"), {"x": x.astype("float32")})
    found = Session(model("float16", "float16"), device=device).run(None, {"x": x})
    assert relative_l2(found[0], wanted[0].astype("float16")) <= 2e-2
    if found[1:]:
        assert np.array_equal(np.isinf(found[1]), wanted[1] >= 65520)


@pytest.mark.parametrize("device", ["auto", "reference"])
@pytest.mark.filterwarnings("ignore::clarinet.OverflowWarning")
def test_the_state_of_a_loop(device):
    model = parse("""g (float16[3] x) => (float16[3] y) {
        rounds = Constant<value=int64 {4}>()
        sum = Loop(rounds, "", x) <body = b (int64 i, bool c, float16[3] s)
            => (bool d, float16[3] t) { d = Identity(c)  t = Add(s, s) }>
        y = Sqrt(sum)
    }""")
    found = Session(model, device=device)(np.float16([1, 10_000, 40_000]))
    assert found.tolist() == [4, 400, 800]


def test_state_is_not_advanced_by_the_void_run():
    count = Variable(np.zeros(1, np.float32))

    def function(x):
        count.write(count.read() + 1)
        return nn.matmul(x * x, DOWN[:16]), count.read()

    session = Session(function, precision="fp16")
    counts = [session(TAME)[1], one_warning(lambda: session(WILD), "Map")[1], session(WILD)[1]]
    assert np.ravel(counts).tolist() == [1, 2, 3]


@pytest.mark.parametrize("device", ["auto", "reference"])
def test_what_is_rightly_infinite_is_no_overflow(device):
    model = parse("""g (float16[2, 3] x, float[2] wide) => (y, z, back) {
        masked = Add(x, x)  y = Softmax(masked)  z = Mul(x, x)
        half = Cast<to=10>(wide)  back = Cast<to=1>(half)
    }""")
    feed = {"x": np.float16([[1, -np.inf, 300], [0, 0, 0]]), "wide": np.float32([1e6, 1000.1])}
    found = Session(model, device=device).run(None, feed)
    for output, wanted in zip(found, run_onnxruntime(model, feed), strict=True):
        np.testing.assert_array_equal(output, wanted)


def test_a_widened_tensor_is_still_equal_to_its_maximum():
    session = Session(
        parse("""g (float16[5, 16] x) => (y) {
        power = Mul(x, x)  peak = ReduceMax<axes=[1]>(power)  y = Equal(power, peak)
    }""")
    )
    assert one_warning(lambda: session(WILD.astype("float16")), "'power'").sum() == 5
    assert session(TAME.astype("float16")).sum() == 5


def test_what_a_plan_for_inner_tensors_finds_holds_for_the_others(case):
    session, x = case
    one_warning(lambda: session.run(["y", "active"], {"x": x}))
    assert relative_l2(session(x), expected(x)) <= 2e-3


def test_device_inputs_with_a_target_on_the_host_wait(case):
    session, x = case
    target = np.empty_like(x)
    one_warning(lambda: session.run(None, {"x": to_device(x)}, out={"y": target}), "was repeated")
    assert relative_l2(target, expected(x)) <= 2e-3


def test_an_input_that_does_not_fit_is_named():
    with pytest.warns(OverflowWarning, match="input 'x'"):
        Session(squared_relu("float16"), device="reference")(np.full((1, 16), 1e5))


def test_a_large_constant_is_not_joined_in_half():
    large = np.full((5, 16), 1e6, np.float32)
    session = Session(
        lambda x: nn.matmul(nn.concatenate([x + 1, large], 1), DOWN), precision="fp16"
    )
    with warnings.catch_warnings(action="ignore", category=OverflowWarning):  # Tensor cores copy.
        assert relative_l2(session(TAME), np.concatenate([TAME + 1, large], 1) @ DOWN) <= 2e-3


def overflows(function, x, profile, **changes):
    """The labels of the nodes whose flags a run raises."""
    graph = trace(Session(function, device="reference", precision="fp16"), x)
    _, monitor = compiled(executor(profile, **changes), graph).run([x], [])
    monitor.shows_overflow()
    return monitor.culprits


@pytest.mark.parametrize(
    "profile", ["mali", "desktop", pytest.param("avx512", marks=pytest.mark.sweep)]
)
def test_each_lane_raises_the_flag_and_none_beyond_the_row(profile):
    def function(x):
        return nn.matmul(1 / (x + 1e-9), DOWN[:19])  # A lane that is filled with 0 would overflow.

    assert overflows(function, np.ones((2, 19), np.float32), profile) == []
    for column in (0, 7, 15, 18):
        x = np.ones((2, 19), np.float32)
        x[1, column] = -1e-5
        assert overflows(function, x, profile) == [("Map 1",)]


@pytest.mark.parametrize(("max_allocation", "buffers"), [(1 << 20, 2), (FLAGS.nbytes + 2048, 3)])
def test_the_flags_take_no_buffer_if_there_is_one_arena(max_allocation, buffers):
    def function(x):
        return nn.matmul(nn.matmul(x * 2, UP) * 1e5, DOWN)

    x, changes = random(40, 16), {"max_allocation": max_allocation}
    assert overflows(function, x, "desktop", **changes) == [("MatMul 1",)]
    graph = trace(Session(function, device="reference", precision="fp16"), x)
    first = built(executor("desktop", **changes), graph).steps[0]
    assert first.source.count("*restrict") == buffers or IS_WATCHING


def test_a_flag_is_not_raised_in_what_a_segment_hands_over():
    def function(x):
        y = nn.matmul(x * 2, UP) * 1e5
        return nn.matmul(y, DOWN)[: read_count(nn.sum(nn.matmul(y, DOWN[:, :1]) < 1e30))]

    x = random(40, 16)
    traced = Trace(Session(function, device="reference", precision="fp16"), [x], lambda *_: False)
    graph = Graph(traced.inputs, (*traced.reads, *traced.graph.outputs)).mapped_extents(simplified)
    executable = executor("desktop").compile(GuardedGraph(graph, traced.env, 1))
    with pytest.raises(HalfOverflowError):
        executable.run([x], list(x.shape))


@pytest.mark.parametrize("profile", ["mobile", "intel"])
def test_sums_in_half_raise_the_flag(profile):
    """Though they cancel, so that no stored value is too large."""
    if not hardware().profile.has_half_arithmetic:
        pytest.skip("the device has no half arithmetic")
    x, signs = np.full((4, 32), 300, np.float32), np.tile(np.repeat([1, -1], 4), 4)
    weights = np.outer(signs, [300] * 8).astype(np.float32)
    found = overflows(lambda x: nn.matmul(x + 1, weights), x, profile, has_half_arithmetic=True)
    assert found == [("MatMul 1",)]
