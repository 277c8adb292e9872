"""Other engines' OpenCL back ends on NVIDIA's driver, host arrays in and out.

Each runs in a process of its own that sees no other driver, and tells the device that it used.
"""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def with_tinygrad(path):
    from tinygrad import Device, Tensor, TinyJit
    from tinygrad.nn.onnx import OnnxRunner

    runner = OnnxRunner(path)
    replay = TinyJit(lambda x: next(iter(runner({"input0": x}).values())).realize())
    device = Device[Device.DEFAULT]
    return f"{Device.DEFAULT} {device.device_name}", lambda image: replay(Tensor(image)).numpy()


def with_opencv(path):
    import cv2

    # Only its older engine has an OpenCL target.
    net = cv2.dnn.readNetFromONNX(str(path), engine=cv2.dnn.ENGINE_CLASSIC)
    net.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
    net.setPreferableTarget(cv2.dnn.DNN_TARGET_OPENCL)
    return cv2.ocl.Device.getDefault().name(), lambda image: (net.setInput(image), net.forward())[1]


ENGINES = {"tinygrad": with_tinygrad, "OpenCV": with_opencv}
SETTINGS = {"DEV": "CL", "OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES": "1"}


def measure(engine, model, image):
    """The device's name, the output, and the median milliseconds of a run."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
        (folder / "model.onnx").write_bytes(model)
        np.save(folder / "image.npy", image)
        environment = os.environ | SETTINGS | {"OCL_ICD_VENDORS": name}
        environment.pop("OCL_ICD_FILENAMES", None)
        subprocess.run([sys.executable, __file__, engine, name], env=environment, check=True)
        return pickle.loads((folder / "result").read_bytes())


def main(engine, folder):
    (device, run), image = ENGINES[engine](folder / "model.onnx"), np.load(folder / "image.npy")
    times = []
    for _ in range(25):
        start = time.perf_counter()
        output = run(image)
        times.append(time.perf_counter() - start)
    (folder / "result").write_bytes(
        pickle.dumps((device, output, 1e3 * statistics.median(times[5:])))
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
