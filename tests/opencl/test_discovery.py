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
# Not recorded, but written in the form that these drivers are known to use.
WRITTEN_FOR_RUSTICL = [
    ("Intel", "Mesa Intel(R) Xe Graphics (TGL GT2)", 6, f.INTEL, 6),
    ("Mesa", "zink Vulkan 1.3(NVIDIA GeForce RTX 3060)", 28, f.DESKTOP_GPU, 28),
    ("Nobody", "Unheard of", 2, f.MOBILE_GPU, 2),
]
WRITTEN_FOR_VENDORS = [
    ("ARM", "Mali-G610 r0p0", 4, f.MALI_VALHALL, 4),
    ("ARM", "Mali-G310 r0p0", 1, f.MALI_VALHALL, 1),
    ("ARM", "Mali-G31 r0p0", 1, f.MALI_BIFROST, 1),
    ("QUALCOMM", "QUALCOMM Adreno(TM) 750", 6, f.ADRENO, 6),
    ("QUALCOMM", "Qualcomm(R) Adreno(TM) X1-85 GPU", 6, f.EARLY_ADRENO, 6),
    ("Intel(R) Corporation", "Intel(R) Iris(R) Xe Graphics", 96, f.INTEL, 6),
    ("Intel(R) Corporation", "Intel(R) Arc(TM) A770 Graphics", 512, f.INTEL, 32),
    ("Intel(R) Corporation", "Intel(R) Arc(TM) B580 Graphics", 160, f.INTEL, 20),
    ("Advanced Micro Devices, Inc.", "gfx1030", 30, f.AMD, 30),
    ("Apple", "Apple M2", 10, f.APPLE, 10),
    ("NVIDIA Corporation", "NVIDIA H100 80GB HBM3", 132, f.DESKTOP_GPU, 132),
    ("Nobody", "Unheard of", 2, f.DESKTOP_GPU, 2),
]


def profile_of(platform, vendor, name, units, version="OpenCL 3.0"):
    memory = cl.device_local_mem_type
    device = SimpleNamespace(
        name=name,
        vendor=vendor,
        version=version,
        max_compute_units=units,
        platform=SimpleNamespace(name=platform, version=""),
        single_fp_config=0,
        local_mem_type=memory.GLOBAL if platform == "rusticl" else memory.LOCAL,
        type=cl.device_type.GPU,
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
    return Hardware(device).profile


@pytest.mark.parametrize(
    ("platform", "vendor", "name", "reported", "family", "units"),
    [("rusticl", *x) for x in RECORDED + WRITTEN_FOR_RUSTICL]
    + [("its own", *x) for x in WRITTEN_FOR_VENDORS],
)
def test_a_gpu_gets_its_family(platform, vendor, name, reported, family, units):
    assert profile_of(platform, vendor, name, reported) == replace(family, compute_units=units)


@pytest.mark.parametrize(("model", "emulates"), [(660, True), (830, False)])
def test_an_adrenos_model_may_be_in_its_version_alone(model, emulates):
    version = f"OpenCL 2.0 Adreno(TM) {model}"
    profile = profile_of("its own", "QUALCOMM", "QUALCOMM Adreno(TM)", 3, version)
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
