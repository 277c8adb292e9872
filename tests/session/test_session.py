import copy
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import hardware
from support.onnx_models import make_model, node, parse, run_onnxruntime, small_cnn

import clarinet
from clarinet import InputError, Session, nn
from clarinet.opencl import Context
from clarinet.runtime.executors import OpenCLExecutor
from clarinet.runtime.weights import SharedWeights
from clarinet.session.dispatch import MOST_EXECUTABLES

random = Random()
X = random(1, 3, 8, 8)
(EXPECTED,) = run_onnxruntime(small_cnn(), {"x": X})
ANY_SIZE = ("batch", 3, "height", None)


@pytest.fixture(scope="module", params=["auto", "reference"])
def session(request):
    return Session(small_cnn(), device=request.param, fallback=False)


@pytest.fixture
def uploads(monkeypatch):
    """Weak references to the weights that go to the device."""
    references, upload = [], Context.upload
    hardware().open()

    def record(context, array):
        buffer = upload(context, array)
        # Not a persistent kernel's tables, nor a padding.
        if array.dtype.kind == "f" and array.any():
            references.append(weakref.ref(buffer))
        return buffer

    monkeypatch.setattr(Context, "upload", record)
    monkeypatch.setattr(SharedWeights, "_slabs", lambda _, weights: ([x] for x in weights))
    return references


def test_run_by_name_and_by_position(session):
    (by_name,) = session.run(["y"], {"x": X})
    assert_close(by_name, EXPECTED)
    assert_close(session(X), EXPECTED)


def test_inputs_are_described_as_in_onnxruntime():
    (info,) = Session(small_cnn(ANY_SIZE)).get_inputs()
    assert (info.name, info.shape, info.type) == ("x", list(ANY_SIZE), "tensor(float)")
    assert (info.dtype, info.quantization) == (np.float32, None)


def test_a_functions_inputs_and_outputs_have_names():
    session = Session(lambda a, b, scale=2: {"sum": (a + b) * scale, "first": a})
    assert [info.name for info in session.get_inputs()] == ["a", "b"]
    first, total = session.run(["first", "sum"], {"b": [1.0, 2.0], "a": [3.0, 4.0]})
    assert (first.tolist(), total.tolist()) == ([3, 4], [8, 12])
    assert [(x.name, x.shape) for x in session.get_outputs()] == [("sum", [2]), ("first", [2])]


def test_a_function_of_any_number_of_inputs():
    session = Session(
        lambda a, *rest: a - sum(rest), input_names=["x", "y", "z"], device="reference"
    )
    assert [info.name for info in session.get_inputs()] == ["x", "y", "z"]
    assert session.run(None, {"z": 1.0, "y": 2.0, "x": 8.0}) == [5] == [session(8.0, 2.0, 1.0)]


@pytest.mark.parametrize(
    ("model", "names", "message"),
    [
        (lambda *xs: xs, None, "needs input_names"),
        (lambda *xs: xs, "xy", "a list of different names"),
        (lambda *xs: xs, ["x", "x"], "a list of different names"),
        (lambda x: x, ["x", "y"], "cannot take 2"),
        (small_cnn(), ["x"], "is for a function"),
    ],
)
def test_input_names_that_do_not_fit(model, names, message):
    with pytest.raises(clarinet.Error, match=message):
        Session(model, input_names=names, device="reference")


def test_a_session_keeps_its_own_input_names():
    names = ["x", "y"]
    session = Session(lambda *xs: sum(xs), input_names=names, device="reference")
    names.append("z")
    assert [info.name for info in copy.deepcopy(session).get_inputs()] == ["x", "y"]


def test_a_padded_convolution_of_ones():
    y = Session(lambda x: nn.conv(x, np.ones((24, 3, 3, 3)), padding=1))(np.ones((1, 3, 40, 40)))
    cells = np.float32([2, *[3] * 38, 2])
    np.testing.assert_array_equal(y, np.broadcast_to(3 * np.outer(cells, cells), (1, 24, 40, 40)))


FORMS = {
    "fortran": np.asfortranarray(X),
    "strided": X.repeat(2, -1)[..., ::2],
    "reversed": X[..., ::-1].copy()[..., ::-1],
    "read-only": np.frombuffer(X.tobytes(), X.dtype).reshape(X.shape),
    "unaligned": np.frombuffer(b"." + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    "big-endian": X.astype(">f4"),
    "float64": X.astype("f8"),
    "list": X.tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_inputs_as_people_have_them(session, form):
    clean, given = session(X), FORMS[form]
    assert_close(clean, EXPECTED)
    for result in (session(given), session(given), *session.run_async(None, {"x": given}).result()):
        np.testing.assert_array_equal(result, clean, strict=True)


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {"image": X}, "no input 'image'; it takes 'x'"),
        (None, {}, "no value was given for the input 'x'"),
        (None, X, "as a dict"),
        (None, {"x": X[0]}, r"shape \[1, 3, 8, 8\], not \[3, 8, 8\]; add a batch axis"),
        (None, {"x": X.transpose(0, 2, 3, 1)}, "move the channels first"),
        (None, {"x": X.astype("uint8")}, "has to be float32, not uint8"),
        (None, {"x": "cat.jpg"}, "array of numbers, not str"),
        (["z"], {"x": X}, "no output 'z'; it has 'y'"),
    ],
)
def test_a_bad_input_says_what_was_expected(session, names, feed, message):
    with pytest.raises(InputError, match=message):
        session.run(names, feed)


@pytest.mark.parametrize("form", FORMS)
def test_inputs_by_way_of_the_device(session, form):
    for _ in range(2):  # The second may take the fast path.
        assert_close(session(clarinet.to_device(FORMS[form], session.device)).numpy(), EXPECTED)


def test_an_empty_list_has_any_type():
    session = Session(parse("g (int64[n] x) => (int64[n] y) { y = Abs(x) }"), device="reference")
    assert session([]).dtype == np.int64


def test_integers_are_narrowed_only_if_they_fit():
    session = Session(make_model([node("Abs", ["x"], ["y"])], {"x": np.zeros(1, np.int8)}))
    assert session(np.array([-5])).tolist() == [5]
    with pytest.raises(InputError, match="do not fit in int8"):
        session(np.array([300]))


def test_results_live_where_the_inputs_live_and_are_never_overwritten(session):
    inputs = [random(*X.shape) for _ in range(5)]
    results = [session(clarinet.to_device(x, session.device)) for x in inputs]
    session.device.synchronize()
    for x, result in zip(inputs, results, strict=True):
        assert isinstance(result, clarinet.DeviceArray)
        assert (result.shape, result.dtype) == ((1, 5), np.float32)
        assert_close(result.numpy(), run_onnxruntime(small_cnn(), {"x": x})[0])


def test_results_can_be_fed_back_without_waiting():
    step = Session(lambda x: x + 1)
    x = clarinet.to_device(np.zeros(5, np.float32))
    for _ in range(100):
        x = step(x)
    assert np.asarray(x).tolist() == [100] * 5


def test_an_array_from_another_device_is_refused():
    with pytest.raises(InputError, match="is on reference"):
        Session(nn.relu)(clarinet.to_device(X, "reference"))


def test_empty_and_scalar_tensors():
    session = Session(lambda x: [nn.relu(x), nn.sum(x)])
    assert [y.tolist() for y in session(np.zeros((0, 3)))] == [[], 0]
    assert [y.tolist() for y in session(-2.0)] == [0, -2]


def test_only_recent_executables_are_kept():
    traced = []
    session = Session(lambda x: traced.append(len(x)) or x, device="reference")
    for length in [*range(MOST_EXECUTABLES), 0, MOST_EXECUTABLES, 0, 1]:
        session(np.zeros(length))
    assert traced == [*range(MOST_EXECUTABLES), MOST_EXECUTABLES, 1]


def test_executables_share_their_weights(uploads):
    model = small_cnn(ANY_SIZE)
    session = Session(model, specialize=True)
    for x in (random(2, 3, 8, 8), random(1, 3, 8, 8)):
        assert_close(session(x), run_onnxruntime(model, {"x": x})[0])
    assert len(uploads) == 3  # The convolution's weights and bias, and the classifier's weights.


def test_an_input_that_decides_a_shape_joins_the_signature():
    nodes = [node("Cast", ["rows"], ["shape"], to=7), node("Reshape", ["x", "shape"], ["y"])]
    session = Session(make_model(nodes, {"x": X, "rows": np.zeros(2, np.int32)}), fallback=False)
    for shape in [(3, -1), (8, 24), (3, -1)]:
        assert_close(session(X, np.int32(shape)), X.reshape(shape))


def test_prepare_leaves_nothing_for_the_first_run(monkeypatch):
    session = Session(small_cnn(ANY_SIZE))
    session.prepare({"x": X.shape})
    session.prepare([np.zeros((2, 3, 8, 8))])
    monkeypatch.setattr(OpenCLExecutor, "compile", None)
    assert_close(session(X), EXPECTED)
    assert_close(session(np.tile(X, (2, 1, 1, 1)))[1:], EXPECTED)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({}, "no value was given for the input 'x'"),
        ({"x": (1, 4, 8, 8)}, "has to have the shape"),
        ({"x": (1, 3, -1, 8)}, "needs a shape such as"),
        ([1, 3, 8, 8], "takes 1 inputs"),
    ],
)
def test_prepare_refuses_what_a_run_would(shapes, message):
    with pytest.raises(InputError, match=message):
        Session(small_cnn(ANY_SIZE)).prepare(shapes)


def test_a_session_inside_a_function_is_inlined():
    inner = Session(small_cnn(), device="reference")
    assert_close(Session(lambda x: inner(x[None] / 2) + 1)(X[0] * 2), EXPECTED + 1)


def test_threads_share_a_session():
    session = Session(small_cnn(ANY_SIZE))
    inputs = [random(1, 3, 8, 8 + i % 2) for i in range(8)]
    expected = [run_onnxruntime(small_cnn(ANY_SIZE), {"x": x})[0] for x in inputs]

    def work(x, wanted):
        for _ in range(100):
            assert_close(session(x), wanted)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, inputs, expected))


def test_closing_frees_the_weights_and_keeps_results(uploads):
    x = clarinet.to_device(X)
    uploads.clear()
    gc.disable()
    try:
        with Session(small_cnn()) as session:
            result = session(x)
            assert [bool(reference()) for reference in uploads] == [True] * 3
        assert not any(reference() for reference in uploads)
    finally:
        gc.enable()
    assert_close(result.numpy(), EXPECTED)
    with pytest.raises(InputError, match="closed"):
        session(X)


@pytest.mark.parametrize("option", [{"precision": "fp8"}, {"tuning": "fast"}])
def test_an_unknown_option_is_refused(option):
    with pytest.raises(InputError, match="is not available"):
        Session(nn.relu, **option)
