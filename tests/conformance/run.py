"""Runs ONNX's node cases on the device, with fallback off.

It fails if a case is wrong, or if the cases that pass are not those in passing.txt.
"""

import argparse
import contextlib
import multiprocessing
import os
import sys
from collections import ChainMap, Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

from support.node_cases import cases, outcome
from support.strictness import forbid_simpler_kernels

from clarinet.kernels.codegen.persistent import libraries
from clarinet.opencl.programs import Programs
from clarinet.runtime import assembly

PASSING = Path(__file__).with_name("passing.txt")
CASES_IN_A_TASK = 48


def run(names, device):
    forbid_simpler_kernels()
    chosen = [cases()[name] for name in names]
    with mock.patch.object(assembly, "libraries", shared_libraries(chosen, device)):
        build_together(chosen, device)
        return {case.name: outcome(case, device) for case in chosen}


def shared_libraries(chosen, device):
    """The same for all cases, since PoCL takes longer to link one than to compile a routine."""
    wanted = {}

    def note(launches, profile):
        wanted.setdefault(profile, []).extend(launches)
        raise InterruptedError

    with mock.patch.object(assembly, "libraries", note):
        for case in chosen:
            outcome(case, device)
    shared = {profile: libraries(launches, profile) for profile, launches in wanted.items()}

    def find(launches, profile):
        needed, found = {x.name for x in launches if x.routine}, shared.get(profile, [])
        is_shared = needed and needed <= {name for x in found for name in x.routines}
        return found if is_shared else libraries(launches, profile)

    return find


def build_together(chosen, device):
    """Builds the cases' first kernels as one program, since PoCL takes 0.3 s to start on each."""
    wanted = {}

    def note(programs, sources, prelude=""):
        if not prelude:  # A probe.
            return require(programs, sources)
        wanted.setdefault((programs, prelude), {}).update(sources)
        raise InterruptedError

    require = Programs.require
    with mock.patch.object(Programs, "require", note):
        for case in chosen:
            outcome(case, device)
    for (programs, prelude), sources in wanted.items():
        with contextlib.suppress(Exception):  # The case that is at fault will say so.
            programs.require(sources, prelude)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--update", action="store_true", help="write passing.txt anew")
    arguments = parser.parse_args()
    os.environ.setdefault("CLARINET_CACHE_DIR", str(Path(__file__).parents[2] / "build/test-cache"))
    os.environ["_CLARINET_NO_STORED_EXECUTABLES"] = "1"  # No key can tell of a patch.

    names = list(cases())
    tasks = [names[i : i + CASES_IN_A_TASK] for i in range(0, len(names), CASES_IN_A_TASK)]
    # Unlike a Pool, the executor notices a worker that crashes.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as workers:
        outcomes = dict(ChainMap(*workers.map(partial(run, device=arguments.device), tasks)))
    passed = {name for name, text in outcomes.items() if text == "passed"}
    for name in sorted(outcomes.keys() - passed):
        print(f"{name}: {' '.join(outcomes[name].split())[:300]}")
    counts = Counter(text.partition(":")[0] for text in outcomes.values())
    print(
        f"{len(passed)} of {len(outcomes)} pass ({len(passed) / len(outcomes):.1%}): {dict(counts)}"
    )

    if arguments.update:
        PASSING.write_text("".join(f"{name}\n" for name in sorted(passed)))
    listed = set(PASSING.read_text().splitlines())
    for change, names in (("no longer pass", listed - passed), ("newly pass", passed - listed)):
        if names:
            print(f"These {change}, so passing.txt is not true: {', '.join(sorted(names))}")
    sys.exit(bool(counts["wrong"] or listed != passed))


if __name__ == "__main__":
    main()
