"""Scripts catch the built-in exceptions that pyarmnn raises."""

from collections.abc import Iterator
from contextlib import contextmanager

from clarinet.errors import Error


@contextmanager
def as_runtime_errors() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise RuntimeError(str(error)) from error
