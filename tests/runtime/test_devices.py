from types import SimpleNamespace

import pyopencl as cl
import pytest
from support.harness import hardware

import clarinet
from clarinet import DeviceError
from clarinet.opencl import Hardware, discovery, probes
from clarinet.runtime import device as device_module
from clarinet.runtime.device import choose_device


def fake(name, kind, platform="OpenCL 3.0", unified=True, works=True):
    made = Hardware(
        SimpleNamespace(
            name=name,
            vendor="",
            version="OpenCL 3.0",
            type=getattr(cl.device_type, kind),
            platform=SimpleNamespace(name="", version=platform),
            driver_version="1",
            profile="FULL_PROFILE",
            extensions="",
            global_mem_size=2**30,
            host_unified_memory=unified,
            local_mem_size=2**15,
            single_fp_config=0,
            local_mem_type=cl.device_local_mem_type.LOCAL,
            max_clock_frequency=1000,
            max_compute_units=8,
            max_mem_alloc_size=2**28,
            image_support=False,
            max_work_group_size=384,
            max_work_item_sizes=[384] * 3,
        )
    )

    programs = SimpleNamespace(start_compiler=lambda: False)

    def check(context):
        if not works:
            raise DeviceError(f"{name} is broken")

    made._new_context, made._check = lambda: SimpleNamespace(programs=programs), check
    return made


@pytest.fixture
def machine(monkeypatch):
    found = [
        fake("llvmpipe (LLVM 15)", "GPU"),
        fake("Intel(R) FPGA Emulation Device", "ACCELERATOR"),
        fake("embedded", "CPU", "OpenCL 3.0 PoCL 3.0-rc2"),
        fake("installed", "CPU"),
        fake("Iris Xe", "GPU"),
        fake("old card", "GPU", unified=False, works=False),
        fake("RTX 4090", "GPU", unified=False),
    ]
    monkeypatch.delenv("CLARINET_DEVICE", raising=False)
    monkeypatch.setattr(device_module, "discover", lambda: sorted(found, key=Hardware.rank))


def test_devices_are_ranked_by_kind_and_not_by_order(machine):
    names = [device.name for device in clarinet.devices()]
    assert names == [
        "old card",
        "RTX 4090",
        "Iris Xe",
        "installed",
        "embedded",
        "llvmpipe (LLVM 15)",
        "Intel(R) FPGA Emulation Device",
    ]


@pytest.mark.parametrize(
    ("wanted", "name"),
    [
        ("auto", "RTX 4090"),
        ("GPU", "RTX 4090"),
        ("cpu", "installed"),
        ("iris", "Iris Xe"),
        ("4090", "RTX 4090"),
        (4, "embedded"),
        ("2", "Iris Xe"),
        (["mali", "old", "cpu"], "installed"),
        ("mali, reference", "reference"),
    ],
)
def test_the_first_working_match_is_chosen(machine, wanted, name):
    assert choose_device(wanted).name == name


def test_the_environment_sets_only_the_default(machine, monkeypatch):
    monkeypatch.setenv("CLARINET_DEVICE", "cpu")
    assert choose_device("auto").name == "installed"
    assert choose_device("gpu").name == "RTX 4090"


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("mali", "no device matches 'mali'.*Iris Xe"),
        (9, "matches 9"),
        ("old", "old card is broken"),
    ],
)
def test_no_match_says_why(machine, wanted, message):
    with pytest.raises(DeviceError, match=message):
        choose_device(wanted)


def test_a_missing_gpu_is_told_in_plain_sentences(monkeypatch):
    monkeypatch.setattr(device_module, "discover", lambda: [fake("Xeon", "CPU")])
    with pytest.raises(DeviceError) as caught:
        choose_device("gpu")
    assert str(caught.value) == (
        "no device matches 'gpu'. The only OpenCL device is Xeon (cpu, index 0). "
        "To use a GPU, install its OpenCL driver."
    )


def test_no_driver_says_what_to_install(monkeypatch):
    monkeypatch.setattr(device_module, "discover", list)
    with pytest.raises(DeviceError, match=r"no OpenCL device.*RUSTICL_ENABLE.*Mali"):
        choose_device("gpu")


def test_a_mac_is_not_told_to_install_a_driver_that_it_cannot_load(monkeypatch):
    monkeypatch.setattr(discovery.platform, "system", lambda: "Darwin")
    assert "pyopencl and pocl from conda-forge" in discovery.advice_without_devices()


def test_the_embedded_driver_is_not_started_without_a_linker(monkeypatch):
    monkeypatch.setattr(discovery.shutil, "which", lambda _: None)
    with pytest.raises(DeviceError, match="binutils"):
        Hardware._new_context(fake("embedded", "CPU", "PoCL 3.0-rc2"))


@pytest.mark.parametrize(("name", "schedule"), [("Mali-G610", "registers"), ("Radeon", "local")])
def test_a_gpus_profile(name, schedule):
    profile = fake(name, "GPU").profile
    assert (profile.schedule, profile.max_group_size, profile.has_float64) == (schedule, 256, False)


def test_a_driver_that_cuts_loops_short_is_opened_with_a_warning(caplog):
    tested = hardware()
    context = Hardware(tested._device).open()
    is_cut = probes.cuts_loops_short(context)
    assert is_cut == ("llvmpipe" in tested.name) == ("fit for tests only" in caplog.text)
