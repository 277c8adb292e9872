"""What comes of a trace. A session that only runs stored executables needs no more of tracing."""

from typing import NamedTuple, TypeAlias

from clarinet.ir.state import Variable
from clarinet.ir.types import Quantization

Outputs: TypeAlias = frozenset[str]
"""The names of some of a model's outputs, to which a trace is pruned."""
ALL_OUTPUTS: Outputs = frozenset()


class Interface(NamedTuple):
    """What a session has to know of a trace, besides the computing."""

    outputs: dict[str, Quantization | None]
    variables: list[Variable]
    """Each is a further input, and a further output."""
    nodes: dict[str, str]
    """The names of the model's nodes in it, each with a primitive that stands for it."""


class NeedsValuesError(BaseException):
    """A trace without inputs cannot go past a read. No front end takes this for a node's fault."""
