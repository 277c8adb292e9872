"""The embedded PoCL on a CPU that its LLVM does not know. There, every other test needs this."""

import pytest
from support.harness import hardware

from clarinet.opencl import cpu_model, driver_environment


def test_the_offset_is_that_of_the_models_name():
    device = hardware()._device
    if not driver_environment.is_embedded(device):
        pytest.skip("this needs the embedded PoCL")
    model = cpu_model._name_in(device).value.decode()
    assert model == "znver3" if cpu_model.renaming(device) else device.version.endswith(model)
