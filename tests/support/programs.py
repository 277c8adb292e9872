"""Python programs, in processes of their own."""

import os
import subprocess
import sys

from support.strictness import LOGGED_WHEN_SIMPLIFYING

PATIENCE = 300
# It prints what is logged, and exits with a live session and a result on its way.
PROGRAM = """
import logging, sys
import clarinet
logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(message)s")
session = clarinet.Session(lambda x: clarinet.nn.softmax(x) * 4)
alive = session(clarinet.to_device([1.0, 1.0]).numpy().astype("f4"))
pending = session(clarinet.to_device(alive))
print(alive.tolist())
"""


def start(program, *arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", program, *map(str, arguments)],
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    """It has to end by itself, with status 0 and nothing on standard error."""
    with process:
        try:
            output, errors = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, ""), f"status {process.returncode}: {errors}"
    assert LOGGED_WHEN_SIMPLIFYING not in output
    return output


def run_program(program, *arguments, **environment):
    return output_of(start(program, *arguments, **environment))
