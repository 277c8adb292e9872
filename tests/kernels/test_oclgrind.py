"""That a run under Oclgrind can fail."""

import numpy as np
import pytest
from support.harness import hardware
from support.oclgrind import IS_WATCHING, reports

from clarinet.opencl import probes


@pytest.mark.skipif(not IS_WATCHING, reason="it needs Oclgrind")
@pytest.mark.parametrize(
    ("statement", "report"),
    [
        ("x[get_global_id(0) + 1] = 1;", "Invalid write"),
        ("x[get_global_id(0)] = x[get_global_id(0) + 2];", "Invalid read"),
        ("x[0] = get_global_id(0);", "data race"),
    ],
)
def test_a_fault_is_reported(statement, report, capfd):
    probes._run(hardware().open().for_trials(), statement, np.zeros(2, np.int32), work_items=2)
    assert report in reports(capfd)
