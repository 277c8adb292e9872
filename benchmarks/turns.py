"""Timing engines in turns, so that whatever else the machine does slows them all alike."""

import os
import statistics
import time

import numpy as np

# The peers' threads spin for a while after a run, and would slow down the next turn.
PAUSE_BETWEEN_TURNS = 0.3


def median_times(runs, turns, seconds_per_turn=0.4, *, pause=True):
    samples = [[] for _ in runs]
    for _ in range(turns):
        for run, times in zip(runs, samples, strict=True):
            time.sleep(PAUSE_BETWEEN_TURNS * pause)
            run()
            end = time.perf_counter() + seconds_per_turn
            while (start := time.perf_counter()) < end:
                run()
                times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in samples]


def limit_pocl(threads):
    """Call this before the driver is loaded."""
    # PoCL reads the first from version 4 on, and the second before.
    for variable in ("POCL_CPU_MAX_CU_COUNT", "POCL_MAX_PTHREAD_COUNT"):
        os.environ[variable] = str(threads)


def relative_l2(found, expected):
    found, expected = (
        np.concatenate([np.ravel(x) for x in xs], dtype=float) for xs in (found, expected)
    )
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
