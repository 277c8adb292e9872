"""The embedded PoCL on a CPU that its LLVM does not know. There, every other test needs this."""

from types import SimpleNamespace

import pytest
from support.harness import hardware

from clarinet.opencl import cpu_model, driver_environment


def test_the_offset_is_that_of_the_models_name():
    device = hardware()._device
    if not driver_environment.is_embedded(device):
        pytest.skip("this needs the embedded PoCL")
    model = cpu_model._name_in(device).value.decode()
    assert model == "znver3" if cpu_model.renaming(device) else device.version.endswith(model)


@pytest.mark.parametrize(("width", "is_renamed"), [(4, False), (8, True), (16, True)])
def test_a_cpu_without_avx_is_not_taken_for_a_zen(width, is_renamed):
    device = SimpleNamespace(
        version="OpenCL 1.2 PoCL HSTR: pthread-x86_64-unknown-linux-gnu-generic",
        vendor="AuthenticAMD",
        platform=SimpleNamespace(version="OpenCL 3.0 PoCL 3.0-rc2"),
        native_vector_width_float=width,
    )
    assert bool(cpu_model.renaming(device)) == is_renamed
