"""What is made of the properties of devices that are not here."""

import os
from dataclasses import replace
from types import SimpleNamespace

import pyopencl as cl
import pytest

from clarinet.kernels.targets import families as f
from clarinet.opencl import Hardware, driver_environment, timing

# Each has a vendor, a name and compute units, and then the family and the units that they mean.
# Recorded from Mesa 26.2's Rusticl on its fake devices. All call their local memory global.
RECORDED = [
    ("Arm", "Mali-G52 MC4 (Panfrost)", 4, f.MALI_BIFROST, 4),
    ("Arm", "Mali-G610 MC4 (Panfrost)", 4, f.MALI_VALHALL, 4),
    ("Qualcomm", "FD660", 3, f.EARLY_ADRENO, 3),
    ("Qualcomm", "FD740", 6, f.EARLY_ADRENO, 6),
    ("Qualcomm", "Adreno (TM) 830", 6, f.ADRENO, 6),
    ("AMD", "AMD Radeon RX 6800 (radeonsi, navi21, ACO, DRM 3.54)", 60, f.AMD, 30),
    ("AMD", "AMD Radeon RX 7900 XTX (radeonsi, navi31, ACO, DRM 3.54)", 96, f.AMD, 48),
    ("Broadcom", "V3D 7.1.7.0", 1, f.V3D, 1),
    ("Apple", "Apple M1 (G13G A0)", 0, f.APPLE, 1),
]
# As owners have published them from clinfo, clpeak and the like, under vendors' drivers.
PUBLISHED = [
    ("ARM", "Mali-T628", 2, f.MALI_BIFROST, 2),
    ("ARM", "Mali-G610 r0p0", 4, f.MALI_VALHALL, 4),
    ("ARM", "Mali-LODX r0p0", 4, f.MALI_VALHALL, 4),  # The same G610, under an older driver.
    ("Intel(R) Corporation", "Intel(R) Arc(TM) A750 Graphics", 448, f.INTEL, 28),
    ("Intel(R) Corporation", "Intel(R) RaptorLake-S Mobile Graphics Controller", 16, f.INTEL, 1),
    ("Intel(R) Corporation", "Intel(R) Graphics [0xe20b]", 160, f.INTEL, 20),  # An Arc B580.
    ("QUALCOMM", "Qualcomm(R) Adreno(TM) X1-45 GPU", 3, f.EARLY_ADRENO, 3),
    ("Advanced Micro Devices, Inc.", "gfx803", 36, f.AMD, 18),
    ("Apple", "Apple M4", 10, f.APPLE, 10),
]
# Of these only the vendor and the name were published. The counts are the makers' own.
NAMES_FROM_RUSTICL = [
    ("Intel", "Mesa Intel(R) Xe Graphics (TGL GT2)", 6, f.INTEL, 6),
    ("Qualcomm", "FD630", 2, f.EARLY_ADRENO, 2),
]
NAMES_FROM_VENDORS = [
    ("ARM", "Mali-G610 MC6 r0p0", 6, f.MALI_VALHALL, 6),
    ("ARM", "Mali-G720-Immortalis r0p0", 10, f.MALI_VALHALL, 10),
    ("QUALCOMM", "QUALCOMM Adreno(TM) 750", 6, f.ADRENO, 6),
    ("Intel(R) Corporation", "Intel(R) Arc(TM) B580 Graphics", 160, f.INTEL, 20),
    ("Intel(R) Corporation", "Intel(R) Graphics [0x56a0]", 512, f.INTEL, 32),  # An Arc A770.
    ("Advanced Micro Devices, Inc.", "gfx1035", 6, f.AMD, 6),
]
# Not recorded, but written in the same forms.
WRITTEN_FOR_RUSTICL = [
    ("Mesa", "zink Vulkan 1.3(NVIDIA GeForce RTX 3060)", 28, f.DESKTOP_GPU, 28),
    ("Nobody", "Unheard of", 2, f.MOBILE_GPU, 2),
]
WRITTEN_FOR_VENDORS = [
    ("ARM", "Mali-G310 r0p0", 1, f.MALI_VALHALL, 1),
    ("ARM", "Mali-G31 r0p0", 1, f.MALI_BIFROST, 1),
    ("Advanced Micro Devices, Inc.", "gfx1030", 30, f.AMD, 30),
    ("Intel(R) Corporation", "Intel(R) Iris(R) Xe Graphics", 96, f.INTEL, 6),
    ("NVIDIA Corporation", "NVIDIA H100 80GB HBM3", 132, f.DESKTOP_GPU, 132),
    ("Nobody", "Unheard of", 2, f.DESKTOP_GPU, 2),
]


def hardware_of(platform, vendor, name, units, version="OpenCL 3.0", kind=cl.device_type.GPU):
    memory = cl.device_local_mem_type
    device = SimpleNamespace(
        name=name,
        vendor=vendor,
        version=version,
        max_compute_units=units,
        platform=SimpleNamespace(name=platform, version=""),
        single_fp_config=0,
        local_mem_type=memory.GLOBAL if platform == "rusticl" else memory.LOCAL,
        type=kind,
        driver_version="",
        profile="FULL_PROFILE",
        extensions="",
        global_mem_size=1 << 30,
        local_mem_size=32 << 10,
        max_mem_alloc_size=128 << 20,
        image_support=False,
        max_work_group_size=256,
        max_work_item_sizes=[256] * 3,
    )
    return Hardware(device)


@pytest.mark.parametrize(
    ("platform", "vendor", "name", "reported", "family", "units"),
    [("rusticl", *x) for x in RECORDED + NAMES_FROM_RUSTICL + WRITTEN_FOR_RUSTICL]
    + [("its own", *x) for x in PUBLISHED + NAMES_FROM_VENDORS + WRITTEN_FOR_VENDORS],
)
def test_a_gpu_gets_its_family(platform, vendor, name, reported, family, units):
    hardware = hardware_of(platform, vendor, name, reported)
    assert hardware.profile == replace(family, compute_units=units)
    assert hardware.is_untimed_gpu == ("NVIDIA" not in name)


def test_neither_a_cpu_nor_an_emulation_is_an_untimed_gpu():
    assert not hardware_of("its own", "AMD", "EPYC", 2, kind=cl.device_type.CPU).is_untimed_gpu
    assert not hardware_of("rusticl", "Mesa", "llvmpipe (LLVM 15.0.6, 256 bits)", 2).is_untimed_gpu
    emulator, accelerator = "Intel(R) FPGA Emulation Device", cl.device_type.ACCELERATOR
    assert not hardware_of("its own", "Intel", emulator, 8, kind=accelerator).is_untimed_gpu


@pytest.mark.parametrize(("model", "emulates"), [(640, True), (830, False)])
def test_an_adrenos_model_may_be_in_its_version_alone(model, emulates):
    version = f"OpenCL 2.0 Adreno(TM) {model}"
    profile = hardware_of("its own", "QUALCOMM", "QUALCOMM Adreno(TM)", 3, version).profile
    assert profile.emulates_signed_dot == emulates


@pytest.mark.parametrize(
    ("files", "own", "threads"),
    [
        ({"cpu.max": "250000 100000"}, None, "3"),
        ({"cpu.max": "250000 100000"}, "7", "7"),
        ({"cpu.max": "max 100000"}, None, None),
        ({"cpu.max": "9900000 100000"}, None, None),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, None, "1"),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None, None),
        ({}, None, None),
    ],
)
def test_pocl_starts_within_a_containers_quota(files, own, threads, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(driver_environment, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "environ", {"POCL_MAX_PTHREAD_COUNT": own} if own else {})
    with driver_environment.starting():
        assert os.environ.get("POCL_MAX_PTHREAD_COUNT") == threads
    assert os.environ.get("POCL_MAX_PTHREAD_COUNT") == own


@pytest.mark.parametrize(
    ("platform", "name", "nanoseconds"),
    [("Apple", "Apple M1", 1000), ("Apple", "AMD Radeon Pro", 24), ("rusticl", "Apple M1", 24)],
)
def test_apples_ticks_become_nanoseconds(platform, name, nanoseconds, monkeypatch):
    monkeypatch.setattr(timing.cl, "CommandQueue", lambda *_, **__: None)
    monkeypatch.setattr(timing.Queue, "__init__", lambda *_: None)
    device = SimpleNamespace(name=name, platform=SimpleNamespace(name=platform))
    queue = timing.TimedQueue(None, device, None)
    queue.finish = lambda: None
    queue._events.append((None, SimpleNamespace(profile=SimpleNamespace(start=48, end=72))))
    (span,) = queue.take_spans()
    assert span.end - span.start == nanoseconds
