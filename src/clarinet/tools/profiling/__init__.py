"""The tool `profile`."""

from clarinet.tools.profiling.timing import Profile, profile

__all__ = ["Profile", "profile"]
