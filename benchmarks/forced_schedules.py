"""The mobile GPUs' schedules on another GPU, against that one's own.

    python benchmarks/forced_schedules.py [--device gpu]

This shows whether they fill a large device. It tells nothing of a mobile GPU's speed.
"""

import argparse
import sys
from dataclasses import replace

import networks
import numpy as np
import onnxruntime
import turns

import clarinet
from clarinet.kernels.targets import families
from clarinet.runtime.device import choose_device, hardware_of

TOLERANCE = 2e-4
SCHEDULES = {
    "Mali's": families.MALI_VALHALL,
    "Adreno's": families.ADRENO,
    "Adreno's, with weights in images": replace(families.ADRENO, weight_loader="image"),
    "Adreno's, with weights shared by a wave": replace(families.ADRENO, weight_loader="shared"),
}
LIMITS = "compute_units", "max_group_size", "local_memory", "max_allocation", "max_image_extent"


def milliseconds(model, device, profiles):
    hardware, runs = hardware_of(device), []
    feed = {"image": np.random.default_rng(0).random((1, 3, 224, 224), np.float32)}
    expected = onnxruntime.InferenceSession(model).run(None, feed)
    image = clarinet.to_device(feed["image"], device)
    for profile in profiles:
        hardware.profile = profile
        session = clarinet.Session(model, device=device)
        if not (error := turns.relative_l2(session.run(None, feed), expected)) <= TOLERANCE:
            sys.exit(f"The outputs disagree, with a relative L2 error of {error:.1e}")
        runs.append(lambda session=session: (session(image), device.synchronize()))
    return np.array(turns.median_times(runs, 5, pause=False)) * 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="gpu")
    device = choose_device(parser.parse_args().device)
    own = hardware_of(device).profile
    limits = {name: getattr(own, name) for name in LIMITS}
    profiles = [own, *(replace(x, **limits) for x in SCHEDULES.values())]
    models = networks.resnet50(), networks.mobilenet_v2()
    times = np.transpose([milliseconds(x, device, profiles) for x in models])
    print(f"{device.name}\n\n| schedule | ResNet-50, ms | quotient | MobileNetV2, ms | quotient |")
    print("|---|--:|--:|--:|--:|")
    for name, row in zip(["the device's own", *SCHEDULES], times, strict=True):
        cells = (f"{x:.3f} | {x / usual:.2f}" for x, usual in zip(row, times[0], strict=True))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
