import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")
# Keep the tests' many kernels out of the user's own cache.
os.environ.setdefault("CLARINET_CACHE_DIR", str(Path(__file__).parents[1] / "build" / "test-cache"))
# On an untimed GPU, the kernels under test would depend on timings.
os.environ.setdefault("CLARINET_MEASURE", "off")
# No key can tell of a patch, so only the store's own tests have it on.
os.environ["_CLARINET_NO_STORED_EXECUTABLES"] = "1"

from support import strictness  # noqa: E402

strictness.forbid_simpler_kernels()

if "OCLGRIND_DATA_RACES" in os.environ:
    pytest_plugins = ["support.oclgrind"]


@pytest.fixture
def with_store(monkeypatch):
    monkeypatch.delenv("_CLARINET_NO_STORED_EXECUTABLES")


@pytest.fixture
def may_simplify(monkeypatch):
    """For a test of refused kernels. In any other, falling back to simpler ones is a failure."""
    monkeypatch.setattr(strictness.Compiler, "simplify", strictness.SIMPLIFY)


@pytest.fixture
def one_class_of_sizes(monkeypatch):
    """As on a CPU. A GPU would have an executable for each class of its inputs' sizes."""
    monkeypatch.setattr("clarinet.runtime.executors.opencl.specialization_for", lambda _: "none")
