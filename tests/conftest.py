import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")
# Keep the tests' many kernels out of the user's own cache.
os.environ.setdefault("CLARINET_CACHE_DIR", str(Path(__file__).parents[1] / "build" / "test-cache"))

if "OCLGRIND_DATA_RACES" in os.environ:
    pytest_plugins = ["support.oclgrind"]
