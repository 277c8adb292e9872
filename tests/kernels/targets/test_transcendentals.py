"""The functions that stand in for Mesa's and PoCL's, against NumPy's and SciPy's in float64."""

import numpy as np
import pytest
from scipy import special
from support.harness import hardware

from clarinet.kernels.codegen.rendering import prelude
from clarinet.kernels.targets.families import MALI_VALHALL
from clarinet.opencl import probes

ORACLES = {"erf": special.erf, "expm1": np.expm1, "sin": np.sin, "cos": np.cos, "tan": np.tan}


@pytest.mark.parametrize(
    ("driver", "type"), [("mesa", "float"), ("mesa", "float4"), ("pocl", "float4")]
)
def test_each_is_close_for_every_exponent(driver, type):
    profile = MALI_VALHALL if driver == "mesa" else hardware().profile
    if driver == "pocl" and not profile.inline_builtins:
        pytest.skip("the driver keeps its own functions")
    random = np.random.default_rng(0)
    magnitudes = np.ldexp(random.uniform(1, 2, 1000), np.arange(1000) % 228 - 101)
    near_zeros = np.arange(1, 501) ** 2 * np.pi / 2
    x = np.concatenate([magnitudes, near_zeros, random.uniform(0, 8, 498), [0, np.inf, np.nan, 1]])
    x = np.concatenate([x, -x]).astype(np.float32)
    count = x.size // (4 if type == "float4" else 1)
    body = f"global {type} *y = (global {type} *)x;\nfor (int i = 0; i < {count}; i++) {{"
    for row, name in enumerate(ORACLES):
        body += f"y[{row * count} + i] = {name}(y[{row * count} + i]);"
    words = np.tile(x, len(ORACLES)).view(np.int32)
    helpers = prelude(profile)
    found = probes._run(hardware().open(), body + "}", words, helpers).view(np.float32)
    for row, (name, oracle) in zip(found.reshape(len(ORACLES), -1), ORACLES.items(), strict=True):
        with np.errstate(all="ignore"):
            wanted = oracle(x.astype(np.float64)).astype(np.float32)
        np.testing.assert_allclose(
            row, wanted, 2e-7 if driver == "pocl" and name in ("sin", "cos") else 6e-7, err_msg=name
        )
