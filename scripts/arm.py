"""Run the self-test and some trained models on an emulated Cortex-A76, under Debian sid's PoCL.

The first run unpacks an arm64 system and QEMU into the folder, and installs nothing.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from check_package import PIP, ROOT, aarch64_requirements

UNPACK, ENTER = (ROOT / "scripts" / "compilers" / x for x in ("unpack.sh", "enter.sh"))
# Both formats, in float32, half, int8 and uint8, and a loop.
MODELS = [
    "yunet_float32",
    "blazeface_fp16",
    "resnet8_cifar_int8",
    "mobilenet_v1_025_128_uint8",
    "mnist_lstm_int8",
]


def unpack_system(system, qemu):
    if (emulator := system / "usr/bin/qemu-aarch64").exists():  # It is made last.
        return
    print("Unpacking an arm64 system.", flush=True)
    packages = "bash", "coreutils", "python3", "pocl-opencl-icd"
    subprocess.run([UNPACK, "sid", "arm64", system, *packages], check=True)
    subprocess.run([UNPACK, "sid", "amd64", qemu, "qemu-user"], check=True)
    shutil.copy(qemu / "usr/bin/qemu-aarch64", emulator)


def install_wheels(system, target):
    version = (system / "usr/bin/python3").readlink().name.removeprefix("python")
    arguments = [f"--python-version={version}", *aarch64_requirements(), "pytest"]
    record = target / "installed.txt"
    if record.exists() and record.read_text().splitlines() == arguments:
        return
    print("Installing the wheels for aarch64.", flush=True)
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run([*PIP, "install", "--no-compile", f"--target={target}", *arguments], check=True)
    record.write_text("\n".join(arguments))


def copy_project(target, models):
    """The emulated system sees only one folder."""
    shutil.rmtree(target, ignore_errors=True)
    for name in "src", "tests":
        shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", target)
    for model in models:
        shutil.copytree(model, target / "models" / model.name, copy_function=shutil.copyfile)


def emulate(system, work, *arguments):
    settings = {
        "QEMU_CPU": "cortex-a76",
        "HOME": work,
        "PYTHONPATH": f"{work}/project/src:{work}/wheels",
        "CLARINET_TEST_MODELS": work / "project" / "models",
    }
    command = [ENTER, system, *(f"{name}={x}" for name, x in settings.items()), "python3"]
    only_path = {"PATH": os.environ["PATH"]}  # This machine's choice of driver does not hold there.
    if status := subprocess.run([*command, *arguments], cwd=work, env=only_path).returncode:
        sys.exit(status)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=Path, default=os.environ.get("CLARINET_TEST_MODELS"))
    parser.add_argument("--only", nargs="+", default=MODELS, help="the models' names")
    arguments = parser.parse_args()
    models = [arguments.models / x for x in arguments.only] if arguments.models else []
    if lacking := [x.name for x in models if not x.is_dir()]:
        parser.error(f"{arguments.models} lacks {', '.join(lacking)}; name others with --only")

    folder = arguments.folder.resolve() / "arm-cpu"
    system, work = folder / "system", folder / "work"
    unpack_system(system, folder / "qemu")
    install_wheels(system, work / "wheels")
    copy_project(work / "project", models)
    emulate(system, work, "-m", "clarinet", "devices", "--check")
    if models:
        tests = "project/tests/end_to_end/test_real_models.py"
        emulate(system, work, "-m", "pytest", "--verbose", "-m", "sweep", tests)
    else:
        print("No trained model was run; name their folder with MODELS.")


if __name__ == "__main__":
    main()
