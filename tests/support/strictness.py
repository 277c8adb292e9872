"""A session falls back to simpler kernels if its own are refused, and so would hide a bug."""

import pytest

from clarinet.runtime.compiler import Compiler

LOGGED_WHEN_SIMPLIFYING = "Trying slower kernels"
SIMPLIFY = Compiler.simplify


def forbid_simpler_kernels():
    """For the rest of this process. The failure is no `Exception`, so nothing else catches it."""
    Compiler.simplify = lambda _, refusal: pytest.fail(f"a kernel was refused: {refusal}")
