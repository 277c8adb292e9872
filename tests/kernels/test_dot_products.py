"""Choosing among the spellings of the packed dot product."""

from dataclasses import replace

import pytest
from support.harness import hardware

from clarinet.kernels.codegen.rendering import prelude
from clarinet.kernels.targets import dot_products
from clarinet.kernels.targets.dot_products import PORTABLE
from clarinet.kernels.targets.languages import NEEDS_OPENCL_C_3
from clarinet.kernels.targets.named import TARGETS
from clarinet.opencl import probes


def best(monkeypatch, candidates, **changes):
    monkeypatch.setattr(dot_products, "CANDIDATES", candidates)
    return probes.best_dot_product(hardware().open(), replace(hardware().profile, **changes))


def test_a_gpu_that_emulates_the_signed_form_takes_the_mixed_one(monkeypatch):
    signed, mixed = TARGETS["adreno-830"].dot_product, TARGETS["adreno-740"].dot_product
    assert mixed.adds_128 and not signed.adds_128
    assert best(monkeypatch, (signed, mixed)) is signed
    assert best(monkeypatch, (signed, mixed), emulates_signed_dot=True) is mixed


def test_a_candidate_is_built_in_its_version_of_the_language(monkeypatch):
    if not hardware()._device.version.startswith("OpenCL 3"):
        pytest.skip("the driver lacks OpenCL C 3.0")
    old = replace(PORTABLE, name="old", condition="__OPENCL_C_VERSION__ >= 300")
    new = replace(old, name="new", language=NEEDS_OPENCL_C_3)
    assert best(monkeypatch, (old, new)) is new


def test_an_instruction_that_linux_does_not_announce_is_not_tried(monkeypatch):
    monkeypatch.setattr(probes, "_hardware_capabilities", lambda: 1 << 20)
    announced = replace(PORTABLE, name="right", hwcap=20)
    assert best(monkeypatch, (replace(announced, hwcap=21), announced)) is announced


@pytest.mark.parametrize(
    ("dot", "extension"),
    [
        (dot_products.ARM_ACCUMULATING, "cl_arm_integer_dot_product_accumulate_int8"),
        (dot_products.QUALCOMM, "cl_qcom_dot_product8"),
        (TARGETS["mali-g610"].dot_product, "cl_arm_integer_dot_product_accumulate_int8"),
    ],
)
def test_a_vendors_extension_is_enabled_before_its_use(dot, extension):
    before_functions, _ = dot.source().split("static inline", 1)
    assert f"#pragma OPENCL EXTENSION {extension} : enable" in before_functions


def test_no_assembly_reaches_a_driver_that_it_would_abort(monkeypatch):
    sources, run = [], probes._run

    def noting(context, body, x, helpers=""):
        sources.append(helpers + body)
        return run(context, body, x, helpers)

    monkeypatch.setattr(probes, "_run", noting)
    profile = replace(hardware().profile, aborts_on_assembly=True)
    dot = probes.best_dot_product(hardware().open(), profile)
    assert "__asm__" not in "".join([*sources, prelude(replace(profile, dot_product=dot))])


def test_a_cpu_with_avx512_knows_its_spellings_in_a_program_of_their_own():
    if not (profile := hardware().profile).has_avx512:
        pytest.skip("the device has no AVX-512")
    known = probes._known_spellings(hardware().open().for_trials(), profile, "")
    assert "dot_pmaddwd512" in [x.name for x in known]
