"""Files that Arm NN 23.08 has written, with the results that it gave for them.

Debian 13 has that release. To make them again, build `rewrite.cpp` with it, and run
python -m support.armnn.samples rewrite BACKENDS
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import clarinet.compat.pyarmnn as ann
from clarinet.compat.pyarmnn.serializing import serialized
from support.armnn import later_layers, layers

PATH = Path(__file__).parents[2] / "samples" / "armnn-23.08.npz"
# The others are stored as they were in 20.08.
_CHANGED = "convolution-padded", "depthwise-2", "fully_connected", "softmax-inner", "splitter"
CASES = later_layers.CASES + [
    x for x in layers.CASES if x.name.startswith(_CHANGED) and x.dtype in ("float32", "uint8")
]


def rewritten(case, command, folder):
    maker, ours, theirs = case.build(ann, True), folder / "ours", folder / "theirs"
    ours.write_bytes(serialized(maker.network))
    arguments = [ours, theirs, str(len(maker.inputs)), str(len(maker.outputs))]
    given = b"".join(x.tobytes() for x in maker.inputs)
    made = subprocess.check_output([*command, *arguments], input=given)
    arrays = {"file": np.fromfile(theirs, np.uint8)}
    for i, info in enumerate(maker.outputs):
        like = ann.Tensor(info).get_memory_area()
        arrays[f"y{i}"] = np.frombuffer(made, like.dtype, like.size).reshape(info.GetShape())
        made = made[like.nbytes :]
    if case.name.startswith("sequence_lstm"):  # Arm NN's reference does not write the state.
        del arrays["y0"], arrays["y1"]
    return {f"{case.name}/{name}": x for name, x in arrays.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found = [rewritten(case, sys.argv[1:], Path(scratch)) for case in CASES]
    np.savez_compressed(PATH, **{name: x for arrays in found for name, x in arrays.items()})
