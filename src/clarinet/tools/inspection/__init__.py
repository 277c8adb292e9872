"""The tool `inspect`."""

from clarinet.tools.inspection.summary import Inspection, inspect

__all__ = ["Inspection", "inspect"]
