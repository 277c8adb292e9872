"""Telling a damaged flatbuffer from a bug of ours.

Only the library's own accessors run where their errors count as damage.
"""

import struct
from collections.abc import Callable
from typing import TypeVar

from clarinet.errors import ModelError

T = TypeVar("T")

# What the accessors raise on offsets and lengths that lead nowhere.
SIGNS_OF_DAMAGE = (struct.error, ArithmeticError, LookupError, TypeError, ValueError)


class DamageError(ModelError):
    """An offset, a length or an index leads outside of what it belongs to."""


def access(accessor: Callable[..., T], *arguments: object) -> T:
    try:
        return accessor(*arguments)
    except SIGNS_OF_DAMAGE:
        raise DamageError from None
