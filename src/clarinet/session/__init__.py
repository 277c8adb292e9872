"""The object that a user runs a model through."""

from clarinet.session.session import Session

__all__ = ["Session"]
