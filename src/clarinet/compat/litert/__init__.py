"""LiteRT's interpreter: ``from clarinet.compat.litert import Interpreter``."""

from clarinet.compat.litert.delegates import Delegate, load_delegate
from clarinet.compat.litert.interpreter import Interpreter, OpResolverType, SignatureRunner

__all__ = ["Delegate", "Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]
