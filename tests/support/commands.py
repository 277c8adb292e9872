"""The `clarinet` command, in a process of its own."""

import json
import os
import subprocess
import sys

from support.strictness import LOGGED_WHEN_SIMPLIFYING


def run_process(*arguments, status=0, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "clarinet", *map(str, arguments)],
        env={**os.environ, "COLUMNS": "200", **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    assert LOGGED_WHEN_SIMPLIFYING not in done.stderr
    return done


def run_command(*arguments, status=0, **environment):
    """What it prints, or if it is to fail, its message."""
    done = run_process(*arguments, status=status, **environment)
    return done.stderr if status else done.stdout


def run_for_json(*arguments, **options):
    return json.loads(run_process(*arguments, "--json", **options).stdout)
