import pytest


@pytest.fixture
def on_reference(monkeypatch):
    """For tests of an interface, which need no kernels."""
    monkeypatch.setenv("CLARINET_DEVICE", "reference")
