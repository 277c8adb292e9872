import json
import pickle
import queue
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support.arrays import Random, assert_close
from support.onnx_models import parse, small_cnn

import clarinet.compat.onnxruntime
from clarinet import DeviceArray, Error, InputError, UnsupportedError

X = Random()(1, 3, 8, 8)
OURS = clarinet.compat.onnxruntime
STEP = parse(
    """step (float[n, 2] x, float[m, 2] past) => (float[n, 2] y, float[k, 2] present) {
        y = Neg(x)
        present = Concat<axis = 0>(past, x)
    }"""
).SerializeToString()
ROW = np.array([[1, 2]], "f4")

# What the real package has and ours leaves out on purpose, by whose attribute it is.
LEFT_OUT = {
    "": {
        "sparse tensors": "SparseTensor OrtSparseFormat",
        "LoRA adapters": "AdapterFormat LoraAdapter",
        "compiling for a provider": "ModelCompiler OrtCompileApiFlags OrtExternalInitializerInfo "
        "OrtEpContextData OrtEpContextDataBuffer ModelPackage ModelPackageComponentContext "
        "ModelPackageContext ModelPackageOptions ModelPackageWriteMode",
        "plug-in providers": "OrtEpDevice OrtEpAssignedNode OrtEpAssignedSubgraph OrtSyncStream "
        "OrtHardwareDevice OrtHardwareDeviceType OrtDeviceMemoryType OrtDeviceVendorId "
        "OrtMemoryInfoDeviceType register_execution_provider_library "
        "unregister_execution_provider_library",
        "its own log": "set_default_logger_callback",
        "its insides": "SessionIOBinding contextlib cuda_version import_capi_exception "
        "onnxruntime_validation package_name version",
    },
    "InferenceSession": {
        "plug-in providers": "get_input_epdevices get_input_memory_infos get_output_memory_infos "
        "get_provider_graph_assignment_info set_ep_dynamic_options release_captured_graph "
        "create_ortvalue_from_shape_and_type get_tuning_results set_tuning_results",
        "its insides": "run_with_ortvaluevector",
    },
    "SessionOptions": {
        "compiling for a provider": "set_ep_context_data_read_func set_load_cancellation_flag "
        "clear_ep_context_data_read_func",
        "plug-in providers": "set_provider_selection_policy_delegate",
    },
    "RunOptions": {"LoRA adapters": "add_active_adapter"},
    "IOBinding": {"its insides": "get_outputs_as_ortvaluevector"},
    "OrtValue": {"sparse tensors": "as_sparse_tensor ort_value_from_sparse_tensor"},
    "OrtDevice": {"plug-in providers": "device_mem_type device_vendor_id"},
}


def users_code(ort, path):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert "CPUExecutionProvider" in ort.get_available_providers()
    session = ort.InferenceSession(path, sess_options=options, providers=["CPUExecutionProvider"])
    session.set_providers(["CPUExecutionProvider"], [{}])
    (x,), (y,), meta = session.get_inputs(), session.get_outputs(), session.get_modelmeta()
    facts = x.name, x.shape, x.type, y.name, session.get_overridable_initializers()
    facts += meta.custom_metadata_map, meta.producer_name, meta.graph_name, meta.version
    return facts, session.run([y.name], {x.name: X}, ort.RunOptions())[0]


def test_code_moves_by_its_import(tmp_path):
    model = small_cnn(("batch", 3, 8, 8))
    model.producer_name, model.model_version = "somebody", 7
    onnx.helper.set_model_props(model, {"names": "{0: 'cat'}"})
    onnx.save(model, path := tmp_path / "cnn.onnx")
    ours, theirs = (users_code(ort, path) for ort in (clarinet.compat.onnxruntime, onnxruntime))
    assert ours[0] == theirs[0]
    assert_close(ours[1], theirs[1])


def test_our_providers_options_are_a_sessions():
    content, ort = small_cnn().SerializeToString(), clarinet.compat.onnxruntime
    providers = ["CUDAExecutionProvider", ("ClarinetExecutionProvider", {"device": "reference"})]
    session = ort.InferenceSession(content, None, providers)
    assert session.session.device.kind == "reference"
    session.set_providers(["ClarinetExecutionProvider"], [{"fallback": False}])
    assert session.session.device.kind != "reference"
    with pytest.raises(InputError, match="one dict for each"):
        ort.InferenceSession(content, providers=["CPUExecutionProvider"], provider_options=[{}, {}])


def on_both(program):
    """`program` yields what it sees."""
    np.testing.assert_equal(list(program(OURS)), list(program(onnxruntime)))


def assert_none_is_missing(names):
    """Only the release whose interface we offer can tell. Another has names of its own."""
    ours, theirs = (x.__version__.split(".")[:2] for x in (OURS, onnxruntime))
    if names and ours != theirs:
        pytest.skip(f"ONNX Runtime {onnxruntime.__version__} also has {sorted(names)}")
    assert not names


@pytest.mark.parametrize("owner", LEFT_OUT)
def test_every_name_is_there_or_left_out_on_purpose(owner):
    ours, theirs = (getattr(x, owner) if owner else x for x in (OURS, onnxruntime))
    tools = {"quantization", "transformers", "tools", "backend", "datasets"}  # If imported.
    missing = {x for x in dir(theirs) if x[0] != "_" and not hasattr(ours, x)} - tools
    left_out = set(" ".join(LEFT_OUT[owner].values()).split())
    assert not any(hasattr(ours, x) for x in left_out)
    assert_none_is_missing(missing - left_out)


def test_every_exception_is_there():
    ours, theirs = (vars(x.capi.onnxruntime_pybind11_state) for x in (OURS, onnxruntime))
    names = {k for k, x in theirs.items() if isinstance(x, type) and issubclass(x, Exception)}
    assert "InvalidArgument" in names
    assert_none_is_missing(names - ours.keys())


def test_faults_are_of_both_engines_classes(on_reference):
    def program(ort):
        state, session = ort.capi.onnxruntime_pybind11_state, ort.InferenceSession(STEP)
        stopped = ort.RunOptions()
        stopped.terminate = True
        for kind, call in [
            (state.NoSuchFile, lambda: ort.InferenceSession("missing.onnx")),
            (state.InvalidProtobuf, lambda: ort.InferenceSession(STEP[:-9])),
            (state.InvalidArgument, lambda: session.run(None, {"x": ROW.T, "past": ROW})),
            (state.InvalidArgument, lambda: session.run(["z"], {"x": ROW, "past": ROW})),
            (state.Fail, lambda: session.run(None, {"x": ROW, "past": ROW}, stopped)),
            (ValueError, lambda: session.run(None, {"x": ROW})),
        ]:
            with pytest.raises(kind) as caught:
                call()
            yield kind, caught.value

    for (_, ours), (kind, _) in zip(program(OURS), program(onnxruntime), strict=True):
        copy = pickle.loads(pickle.dumps(ours))
        assert (isinstance(copy, kind), isinstance(copy, Error), str(copy)) == (
            True,
            True,
            str(ours),
        )


def test_values(on_reference):
    def program(ort):
        value = ort.OrtValue.ortvalue_from_numpy(array := ROW.copy())
        yield value.shape(), value.data_type(), value.element_type(), value.device_name()
        yield value.is_tensor(), value.tensor_size_in_bytes(), value.data_ptr() == array.ctypes.data
        value.update_inplace(ROW * 3)
        yield array.copy(), np.asarray(value).copy(), np.from_dlpack(value).copy()
        yield ort.OrtValue.ortvalue_from_shape_and_type([2, 3], 7).data_type()
        session, feed = ort.InferenceSession(STEP), {"x": value, "past": value}
        yield session.run(None, feed), [x.numpy() for x in session.run_with_ort_values(None, feed)]

    on_both(program)


def test_bound_outputs_are_the_next_steps_inputs():
    def program(ort):
        session, past = ort.InferenceSession(STEP), ort.OrtValue.ortvalue_from_numpy(ROW[:0])
        for step in range(3):
            binding = session.io_binding()
            binding.bind_cpu_input("x", ROW + step)
            binding.bind_ortvalue_input("past", past)
            binding.bind_output("present", "cpu")
            binding.bind_output("y")
            session.run_with_iobinding(binding)
            binding.synchronize_outputs()
            past, y = binding.get_outputs()
            yield past.shape(), past.device_name(), y.numpy()
            assert ort is onnxruntime or isinstance(past._content, DeviceArray)
        yield binding.copy_outputs_to_cpu()

    on_both(program)


def test_binding_the_programs_own_memory(on_reference):
    def program(ort):
        session, x, y = ort.InferenceSession(STEP), ROW.copy(), np.zeros((1, 2), "f4")
        binding = ort.IOBinding(session)
        present = ort.OrtValue.ortvalue_from_shape_and_type([2, 2], np.float32)
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_cpu_input("past", ROW)
        binding.bind_output("y", "cpu", 0, 1, y.shape, y.ctypes.data)
        binding.bind_ortvalue_output("present", present)
        for _ in range(2):
            x += 1
            session.run_with_iobinding(binding)
            yield y.copy(), present.numpy().copy()
        binding.bind_cpu_input("past", ROW[:0])
        with pytest.raises(RuntimeError):
            session.run_with_iobinding(binding)

    on_both(program)


def test_another_device_is_the_opencl_one(on_reference):
    session = OURS.InferenceSession(STEP)
    x, binding = OURS.OrtValue.ortvalue_from_numpy(ROW, "cuda", 0), session.io_binding()
    y = OURS.OrtValue.ortvalue_from_shape_and_type([1, 2], np.float32, "cuda", 0)
    binding.bind_input("x", x.device_name(), 0, np.float32, x.shape(), x.data_ptr())
    binding.bind_cpu_input("past", ROW)
    binding.bind_ortvalue_output("y", y)
    x.update_inplace(ROW * 5)
    session.run_with_iobinding(binding)
    np.testing.assert_equal(y.numpy(), ROW * -5)
    with pytest.raises(InputError, match="not memory that OpenCL can reach"):
        binding.bind_input("x", "cuda", 0, np.float32, [1, 2], 0x7000)


def test_a_scalar_input_may_have_an_axis(on_reference):
    def program(ort):
        model = parse("g (float[2] x, float by) => (float[2] y) { y = Mul(x, by) }")
        session = ort.InferenceSession(model.SerializeToString())
        for by in np.float32([3]), np.array(4, "f4"):
            yield session.run(None, {"x": ROW[0], "by": by}), session.get_inputs()[1].shape

    on_both(program)


def test_run_async(on_reference):
    def program(ort):
        options, answers = ort.SessionOptions(), queue.Queue()
        options.intra_op_num_threads = 2
        session = ort.InferenceSession(STEP, options)
        for x in ROW, ROW.T:
            session.run_async(["y"], {"x": x, "past": ROW}, lambda *all: answers.put(all), "mine")
            results, data, error = answers.get(timeout=60)
            yield results, data, bool(error)

    on_both(program)


def test_profiling(tmp_path):
    def program(ort):
        options = ort.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / ort.__name__)
        session = ort.InferenceSession(STEP, options)
        for _ in range(2):
            session.run(None, {"x": ROW, "past": ROW})
        events = json.loads(Path(session.end_profiling()).read_text())
        nodes = [x for x in events if x["cat"] == "Node"]
        yield [x["name"] for x in events].count("model_run"), sorted(events[0])
        yield "Neg" in {x["args"]["op_name"] for x in nodes}
        yield {x["args"]["provider"] for x in nodes} <= set(session.get_providers())
        yield ort.InferenceSession(STEP).end_profiling()

    on_both(program)


def test_free_dimensions_and_shapes_that_programs_change(on_reference):
    def program(ort):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("m", 4)
        options.add_free_dimension_override_by_denotation("DATA_BATCH", 3)
        session = ort.InferenceSession(model.SerializeToString(), options)
        session.get_inputs()[0].shape[1] = 99
        yield [x.shape for x in session.get_inputs()]

    model = onnx.load_from_string(STEP)
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    on_both(program)


def test_other_weights_are_not_silently_ignored():
    options = OURS.SessionOptions()
    options.add_initializer("w", OURS.OrtValue.ortvalue_from_numpy(ROW))
    with pytest.raises(UnsupportedError, match="add_initializer"):
        OURS.InferenceSession(STEP, options)


def test_a_seed_repeats_random_numbers(on_reference, monkeypatch):
    def drawn(seed):
        OURS.set_seed(seed)
        return OURS.InferenceSession(model).run(None, {})[0].tolist()

    monkeypatch.setattr("clarinet.compat.onnxruntime.environment._seeds", [])
    model = parse("g () => (float[4] y) { y = RandomUniform<shape = [4]>() }")
    assert drawn(1) == drawn(1) != drawn(2)


class Subclass(OURS.InferenceSession):
    def __init__(self, model):
        super().__init__(model, providers=OURS.get_available_providers())
        self.session = self.model = self._runner = "its own"


def test_a_subclass_pickles(on_reference):
    copy = pickle.loads(pickle.dumps(Subclass(STEP)))
    assert (copy.session, copy._providers) == ("its own", OURS.get_available_providers())
    np.testing.assert_equal(copy.run(["y"], {"x": ROW, "past": ROW}), [-ROW])
