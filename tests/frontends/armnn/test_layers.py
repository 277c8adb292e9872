"""Each layer against Arm NN's own results, from the builder and from the files that it writes."""

import numpy as np
import pytest
from support.armnn import later_layers, layers, samples
from support.armnn.checking import assert_agrees, from_20_08, from_23_08, needs_arm_nn, run_file
from support.armnn.making import Maker
from support.arrays import assert_close

import clarinet
import clarinet.compat.pyarmnn as ann
from clarinet import Quantization, nn
from clarinet.compat.pyarmnn.serializing import serialized
from clarinet.frontends.armnn import schema
from clarinet.frontends.armnn.registry import OPERATORS


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[x.name for x in cases])


def named(prefix):
    return [x for x in later_layers.NEWEST + layers.UNCHECKED if x.name.startswith(prefix)]


def one_of_each(cases):
    """The last form of each function, in float32 and in 8 bits."""
    wanted = [x for x in cases if x.dtype in ("float32", "uint8", "int8", "bool")]
    return list({(x.function, x.dtype == "float32"): x for x in wanted}.values())


IN_FILES = [x for x in layers.CASES if not x.name.startswith(layers.NOT_IN_FILES)]


def check_file(case, theirs, device):
    maker = case.build(ann, theirs is from_23_08)
    sample = theirs()[case.name]
    assert_agrees(maker, run_file(sample["file"], maker.inputs, device), sample, case)


@pytest.mark.integration
@needs_arm_nn
def test_the_script_agrees_with_pyarmnn(subtests):
    """One test, since each process that takes a part of it would build the serializer."""
    for case in layers.CASES:
        with subtests.test(case.name):
            maker = case.build(ann)
            assert_agrees(maker, maker.run(), from_20_08()[case.name], case)
    for case in one_of_each(IN_FILES):
        with subtests.test(f"the file of {case.name}"):
            check_file(case, from_20_08, "reference")
    for case in layers.REFUSED:
        assert "not supported" in str(from_20_08()[case.name]["error"])
        with pytest.raises(RuntimeError, match=f"does not implement {case.variant}"):
            case.build(ann).run()


@each(samples.CASES)
def test_a_file_of_23_08_gives_its_results(case):
    check_file(case, from_23_08, "reference")


@pytest.mark.sweep
@needs_arm_nn
@each(IN_FILES)
def test_a_file_of_20_08_gives_its_results_on_the_device(case):
    """Only some, since each builds kernels. The reference takes the others."""
    check_file(case, from_20_08, "auto" if case in one_of_each(IN_FILES) else "reference")


@pytest.mark.sweep
@each(one_of_each(later_layers.CASES))
def test_a_file_of_23_08_gives_its_results_on_the_device(case):
    check_file(case, from_23_08, "auto")


@pytest.mark.sweep
@needs_arm_nn
@each(layers.CASES)
def test_every_form_of_the_script_on_opencl(case):
    maker = case.build(ann)
    backend = str(ann.IRuntime().GetDeviceSpec().GetSupportedBackends()[0])
    assert backend != "CpuRef"
    assert_agrees(maker, maker.run(backend), from_20_08()[case.name], case)


def test_every_kind_of_layer_has_a_case():
    built = {
        layer._kind
        for case in [*layers.CASES, *layers.UNCHECKED, *layers.REFUSED]
        for layer in case.build(ann).network._layers
    }
    assert len(built) == 51
    later = later_layers.CASES + later_layers.NEWEST
    built |= {layer._kind for case in later for layer in case.build(ann, True).network._layers}
    retired = {"Abs", "Equal", "Greater", "Merger", "ResizeBilinear", "Rsqrt"}
    assert built == schema.LAYERS.keys() - retired
    assert retired <= OPERATORS.keys()


def by_nn(function, maker):
    session = clarinet.Session(lambda: function(*maker.inputs), device="reference")
    return session.run(None, {})


def check_by_nn(case, function):
    maker = case.build(ann, True)
    expected = by_nn(lambda *inputs: function(maker, *inputs), maker)
    for found, wanted in zip(maker.run(), expected, strict=True):
        assert_close(found, wanted)


@each(named("binary-FloorDiv"))
def test_floor_division(case):
    check_by_nn(case, lambda _, x, y: x // y)


@each(named("gelu"))
def test_gelu(case):
    check_by_nn(case, lambda _, x: nn.gelu(x))


@each(named("rank"))
def test_rank(case):
    check_by_nn(case, lambda *_: np.int32([3]))


@each(named("scatter_nd"))
def test_scatter_nd(case):
    def scattered(_, *inputs):
        x = np.zeros(layers.SHAPE, "float32") if case.variant == "zeros" else inputs[0].copy()
        combine = {"Add": np.add, "Max": np.maximum, "Min": np.minimum, "Mul": np.multiply}
        combine = {**combine, "Sub": np.subtract}.get(case.variant, lambda _, update: update)
        x[[1, 0], [2, 1]] = combine(x[[1, 0], [2, 1]], inputs[-1])
        return x

    check_by_nn(case, scattered)


def gate_tensors(maker, gates):
    def tensor(name):
        x, info = maker.tensors[name], maker.tensors[name].GetInfo()
        values = x.get_memory_area().reshape(x.GetShape())
        meaning = Quantization(info.GetQuantizationScale(), info.GetQuantizationOffset())
        return nn.quantized(values, meaning) if info.IsQuantized() else values

    return (
        [tensor(f"InputTo{x}Weights") for x in gates],
        [tensor(f"RecurrentTo{x}Weights") for x in gates],
        [tensor("CellBias" if x == "Cell" else f"{x}GateBias") for x in gates],
    )


@each(named("quantized_lstm"))
def test_the_uint8_lstm(case):
    def step(maker, x, hidden, cell):
        x, hidden = (nn.quantized(y, Quantization(1 / 128, 128)) for y in (x, hidden))
        weights = gate_tensors(maker, ["Input", "Forget", "Cell", "Output"])
        cell = nn.quantized(cell, Quantization(2**-11))
        return nn.quantized_lstm(x, hidden, cell, *weights)[:0:-1]

    check_by_nn(case, step)


@each(named("int8_lstm"))
def test_the_int8_lstm_with_no_layer_norm(case):
    def step(maker, *inputs):
        meanings = Quantization(1 / 31, -8), Quantization(1 / 120), Quantization(2**-12)
        weights = gate_tensors(maker, ["Forget", "Cell", "Output"])
        y, *state = nn.quantized_lstm(*map(nn.quantized, inputs, meanings), *weights, cell_clip=1.5)
        return [*state, y]

    check_by_nn(case, step)


def test_the_state_after_a_sequence():
    """Arm NN's reference leaves these outputs unwritten."""
    (case,) = (x for x in later_layers.CASES if x.name.startswith("sequence_lstm-cifg"))

    def run(maker, *inputs):
        weights = gate_tensors(maker, ["Forget", "Cell", "Output"])
        y, *state = nn.lstm(*inputs, *weights, cell_clip=2, batch_first=True)
        return [*state, y]

    check_by_nn(case, run)


@pytest.mark.parametrize(("kind", "sign"), [("Addition", 1), ("Subtraction", -1)])
def test_int32_saturates_as_on_the_opencl_back_end(kind, sign):
    m, edges = Maker(ann, "int32"), np.int64([-(2**31), -5, -1, 0, 7, 2**31 - 1])
    inputs = [m.input((6, 1), values=edges[:, None]), m.input((1, 6), values=edges[None])]
    m.layer(kind, [], inputs, m.info((6, 6)))
    (found,) = run_file(serialized(m.network), m.inputs)
    assert_close(found, (edges[:, None] + sign * edges).clip(edges[0], edges[-1]).astype("int32"))
