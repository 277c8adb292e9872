"""Prints what a target's compilers make of files of OpenCL C: measure.py FOLDER TARGET FILE..."""

import hashlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from assembly import figures

COMPILERS = {
    "mali-g52": [("bifrost", "7212")],
    "mali-g610": [("valhall", "a867")],
    "adreno-660": [("freedreno", "660")],
    "adreno-740": [("freedreno", "740")],
    "adreno-830": [("freedreno", "830")],
    "intel-xe": [("intel", "tgllp")],
    "intel-arc": [("intel", "dg2")],
    "amd-rdna2": [("radeonsi", "navi21"), ("rocm", "gfx1030")],
    "amd-rdna3": [("radeonsi", "navi31"), ("rocm", "gfx1100")],
}
"""Each target's, with their names for its chip."""

_COMPILE = Path(__file__).resolve().with_name("compile.sh")


def measure(folder, compiler, chip, sources):
    """The `Figures` of each source. What the compiler prints is kept in `folder`, to be read."""
    folder = Path(folder).resolve()
    kept = folder / "output" / f"{compiler}-{chip}"
    kept.mkdir(parents=True, exist_ok=True)
    # The comments at the top name a model's nodes, and would keep equal kernels apart.
    sources = [re.sub(r"\A(//.*\n)+", "", x) for x in sources]
    names = [hashlib.sha256(x.encode()).hexdigest()[:16] for x in sources]
    waiting = {
        name: x for name, x in zip(names, sources, strict=True) if not (kept / name).exists()
    }
    while waiting:
        for name, output in _compiled(folder, compiler, chip, waiting).items():
            (kept / name).write_text(output)
            del waiting[name]
    return [figures(compiler, (kept / name).read_text()) for name in names]


def _compiled(folder, compiler, chip, sources):
    """The output for each, up to one that ends the compiler's process."""
    with tempfile.TemporaryDirectory(dir=folder) as work:
        for name, source in sources.items():
            Path(work, f"{name}.cl").write_text(source)
        command = [_COMPILE, folder, compiler, chip, *(f"{name}.cl" for name in sources)]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True, errors="replace")
    text = done.stdout + ("\nFAILED\n" if done.returncode else "")
    before, *parts = re.split(r"(?m)^BEGIN (\w+)\.cl\n", text)
    if not parts:
        sys.exit(f"The compiler {compiler} does not start:\n{before}")
    return dict(zip(parts[::2], parts[1::2], strict=True))


if __name__ == "__main__":
    folder, target, *files = sys.argv[1:]
    for compiler, chip in COMPILERS[target]:
        found = measure(folder, compiler, chip, [Path(x).read_text() for x in files])
        for file, x in zip(files, found, strict=True):
            state = "FAILS" if not x.builds else "private" if x.uses_private_memory else "clean"
            loop = f"{x.multiply_adds} of {x.instructions}, {x.share:.0%}" if x.share else ""
            print(f"{compiler:10}{state:8}{loop:20}{file}")
