"""The `clarinet` command, in a process of its own or in this one."""

import contextlib
import io
import json
import os
import subprocess
import sys
import warnings
from unittest import mock

import pytest

from clarinet import cli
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


def run_here(*arguments, status=0):
    """What it prints and its messages, without the cost of a process."""
    with (
        mock.patch("sys.argv", ["clarinet", *arguments]),
        warnings.catch_warnings(),
        contextlib.redirect_stdout(io.StringIO()) as printed,
        contextlib.redirect_stderr(io.StringIO()) as messages,
        pytest.raises(SystemExit) as ending,
    ):
        cli.main()
    assert ending.value.code == status, messages.getvalue()
    return printed.getvalue(), messages.getvalue()


def run_command(*arguments, status=0, **environment):
    """What it prints, or if it is to fail, its message."""
    done = run_process(*arguments, status=status, **environment)
    return done.stderr if status else done.stdout


def run_for_json(*arguments, **options):
    return json.loads(run_process(*arguments, "--json", **options).stdout)
