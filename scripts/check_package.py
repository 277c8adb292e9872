"""Installs Clarinet as users do, outside the checkout, and runs its commands there.

    python scripts/check_package.py [--from-git]

By default it builds a wheel, and also checks that its dependencies have wheels for Linux on
aarch64. With --from-git it installs the checkout's latest commit instead.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import onnx
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.onnx_models import small_cnn  # noqa: E402

PIP = [sys.executable, "-m", "pip", "--quiet"]
COMMANDS = [
    "inspect cnn.onnx --dot graph.dot --kernels kernels",
    "profile cnn.onnx --html report.html --trace trace.json",
    "compare cnn.onnx",
    "cache export cnn.onnx",
    "cache import cnn.clcache",
    "run cnn.onnx --input photos",
]
# Debian 11 and Ubuntu 20.04, which many boards still run, have glibc 2.31.
AARCH64 = ["manylinux2014_aarch64", *(f"manylinux_2_{n}_aarch64" for n in range(17, 32))]


def aarch64_requirements():
    """As pip's arguments. It would judge the markers by this machine, so they are applied here."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    board = {"sys_platform": "linux", "platform_machine": "aarch64"}
    needed = [x for x in map(Requirement, listed) if not x.marker or x.marker.evaluate(board)]
    options = ["--only-binary=:all:", *(f"--platform={x}" for x in AARCH64)]
    return [*options, *(f"{x.name}{x.specifier}" for x in needed)]


def check_aarch64(folder):
    subprocess.run([*PIP, "download", f"--dest={folder}", *aarch64_requirements()], check=True)


def check_commands(package, folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    programs = folder / "env" / "bin"
    subprocess.run([*PIP, "--python", programs / "python", "install", package], check=True)
    onnx.save(small_cnn(), folder / "cnn.onnx")
    (folder / "photos").mkdir()
    shutil.copy(ROOT / "examples" / "cat.jpg", folder / "photos")
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    environment.setdefault("CLARINET_CACHE_DIR", str(ROOT / "build" / "test-cache"))

    def run(program, *arguments):
        print(program, *arguments, flush=True)
        command = [programs / program, *arguments]
        return subprocess.check_output(command, cwd=folder, env=environment, text=True)

    run("python", "-c", "import clarinet.compat.onnxruntime, clarinet.compat.pyarmnn")
    if not any((folder / "env").glob("lib/*/site-packages/clarinet/kernels/precompiled/*.py")):
        sys.exit("The package lacks its compiled templates.")
    for command in COMMANDS:
        run("clarinet", *command.split())
    if (
        "cat"
        not in (answer := run("clarinet", "classify", "photos/cat.jpg", "--top=1")).split("%")[1]
    ):
        sys.exit(f"That is not a cat: {answer}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--from-git", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.from_git:
            check_commands(f"git+{ROOT.as_uri()}", folder)
        else:
            subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
            check_commands(*folder.glob("*.whl"), folder)
            check_aarch64(folder / "aarch64")
    print("The package works.")


if __name__ == "__main__":
    main()
