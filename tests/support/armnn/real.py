"""Runs the networks of `layers` on the real pyarmnn, under Debian's Python.

python3 -m support.armnn.real BACKENDS SERIALIZER RESULTS
"""

import ctypes
import sys
from pathlib import Path

import numpy as np
import pyarmnn

from support.armnn import layers

backends, serializer, results = sys.argv[1:]
save, file, found = ctypes.CDLL(serializer).save, Path(results).with_suffix(".armnn"), {}
for case in layers.CASES + layers.UNCHECKED + layers.REFUSED:
    maker = case.build(pyarmnn)
    if not case.name.startswith(layers.NOT_IN_FILES):
        save(ctypes.c_void_p(int(maker.network.this)), bytes(file))
        found[f"{case.name}/file"] = np.fromfile(file, np.uint8)
    try:
        outputs = maker.run("CpuRef", backends)
    except RuntimeError as error:
        found[f"{case.name}/error"] = np.array(str(error))
    else:
        found.update({f"{case.name}/y{i}": y for i, y in enumerate(outputs)})
np.savez(results, **found)
