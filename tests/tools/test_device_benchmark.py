import json

import numpy as np
import pytest
from support.commands import run_for_json
from support.harness import hardware
from typer.testing import CliRunner

import clarinet
from clarinet import cli, tools
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32, TensorType
from clarinet.opencl import Hardware
from clarinet.runtime.device import Device
from clarinet.tools.device_benchmark import networks, peaks, report

TINY = networks.Network("tiny", "fp32", "fp32", (64, 32), lambda net, x: net.linear(x, 16))


@pytest.fixture
def quickly(monkeypatch):
    monkeypatch.setattr(report, "NETWORKS", [TINY])
    monkeypatch.setattr(report, "_median_seconds", lambda _: 0.002)
    monkeypatch.setattr(peaks, "_STREAMED_BYTES", 1 << 20)
    monkeypatch.setattr(peaks, "_LONG_ENOUGH", 0.002)


def test_the_networks_have_their_published_multiply_adds():
    counts = {}
    for network in networks.NETWORKS:
        network.build(layers := networks.Layers(), Tensor(TensorType(network.input_shape, FLOAT32)))
        counts[network.name] = round(layers.operations / 2e6)
    minilm = 6 * 128 * (12 * 384**2 + 2 * 128 * 384)
    assert counts == {"ResNet-50": 4089, "MiniLM-L6": round(minilm / 1e6), "MobileNetV2": 301}


def test_the_report_as_json(quickly):
    found = json.loads(CliRunner().invoke(cli.app, ["devices", "--bench", "--json"]).stdout)
    own = found["devices"][0]
    (tiny,) = own["networks"]
    assert found["facts"]["driver"] == own["driver"] == hardware().driver
    assert min(own["gbps"], own["launch_microseconds"], *own["gops"].values()) > 0
    assert (tiny["milliseconds"], own["failures"]) == (2, {})
    assert tiny["relative_l2"] < 1e-5
    assert np.isclose(tiny["share_of_peak"] * own["gops"]["fp32"] * 1e9, 2 * 64 * 32 * 16 / 0.002)


def test_a_gpu_stands_beside_the_cpu_even_if_a_part_fails(quickly, monkeypatch):
    if hardware().kind != "cpu":
        pytest.skip("it needs a CPU to pass off as a GPU")
    gpu = Hardware(hardware()._device)
    gpu.profile, gpu.name, gpu.kind = hardware().profile, "Some GPU", "gpu"
    monkeypatch.setattr(gpu, "open", hardware().open)
    monkeypatch.setattr(
        report, "choose_device", lambda x: Device(hardware() if x == "cpu" else gpu)
    )
    timed = report._Workload.timed

    def failing_on_the_gpu(workload, device, rates):
        if device.kind == "gpu":
            raise clarinet.DeviceError("it hung")
        return timed(workload, device, rates)

    monkeypatch.setattr(report._Workload, "timed", failing_on_the_gpu)
    monkeypatch.setattr(cli.terminal.out, "width", 200)
    done = CliRunner().invoke(cli.app, ["devices", "--bench"])
    rows = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert f"Some GPU {hardware().name}" in rows
    assert any(row.startswith("tiny none 2.00 ms in fp32") for row in rows)
    assert "Some GPU, tiny: it hung" in str(done.exception)


def test_what_cannot_be_benchmarked():
    with pytest.raises(clarinet.InputError, match="the reference device has no kernels"):
        tools.benchmark_device("reference")
    for flags, cause in ("--json", "goes with --bench"), ("--check --bench", "one at a time"):
        assert cause in str(CliRunner().invoke(cli.app, f"devices {flags}").exception)


@pytest.mark.sweep
def test_the_whole_benchmark():
    for figures in run_for_json("devices", "--bench")["devices"]:
        assert [x["network"] for x in figures["networks"]] == [x.name for x in networks.NETWORKS]
        assert all(x["relative_l2"] < 2e-2 for x in figures["networks"])
