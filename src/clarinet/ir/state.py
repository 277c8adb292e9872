"""Variables: values that one run of a model leaves for the next."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from clarinet.errors import ModelError, UnsupportedError
from clarinet.ir.types import Array, TensorType

if TYPE_CHECKING:
    from clarinet.ir.tensor import Tensor


class StateError(UnsupportedError):
    pass


@dataclass
class Access:
    """A variable within one trace: a further input of the graph, and a further output."""

    before: "Tensor"
    after: "Tensor"


@dataclass(eq=False)
class Variable:
    initial: Array
    stored: Any = None
    """What the latest run left, on its device or on the host, or None for `initial`."""
    lock: threading.Lock = field(default_factory=threading.Lock)
    is_random: bool = False
    """Whether `initial` is drawn anew each time that the model is opened."""
    stands_for: "Variable | None" = None
    """The one that a session has been using since before this one's model was parsed."""

    def read(self) -> "Tensor":
        return self._access().after

    def write(self, value: "Tensor") -> None:
        access = self._access()
        if value.stored_type != access.before.stored_type:
            raise ModelError(f"the state is {access.before}, and cannot become {value}")
        access.after = value

    def _access(self) -> Access:
        from clarinet.ir.tensor import Tensor  # Slow to import, and only a trace needs it.

        start = Tensor(TensorType(self.initial.shape, self.initial.dtype))
        return _accesses.get().setdefault(self.stands_for or self, Access(start, start))


class Turn:
    """Holds the locks of some variables. Everyone takes them in one order, so none deadlocks."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables = variables

    def __enter__(self) -> Sequence[Variable]:
        held = 0
        try:
            for variable in self._variables:
                held += variable.lock.acquire()
        except BaseException:  # Such as Ctrl-C, while another thread has its turn.
            Turn(self._variables[:held]).__exit__()
            raise
        return self._variables

    def __exit__(self, *_: object) -> None:
        for variable in self._variables:
            variable.lock.release()


_accesses: ContextVar[dict[Variable, Access]] = ContextVar("accesses")


@contextmanager
def recording_variables() -> Iterator[dict[Variable, Access]]:
    """Collects the variables that a trace touches, those of inlined sessions too."""
    token = _accesses.set({})
    try:
        yield _accesses.get()
    finally:
        _accesses.reset(token)


@contextmanager
def stateless() -> Iterator[None]:
    """For what is traced once but may run any number of times, and so must not write variables.

    Leaves the variables as they were, and raises `StateError` if the block has changed one.
    """
    accesses = _accesses.get({})
    before = {variable: access.after for variable, access in accesses.items()}
    changed = False
    try:
        yield
    finally:
        for variable, access in accesses.items():
            previous = before.get(variable, access.before)
            changed, access.after = changed or access.after is not previous, previous
    if changed:
        raise StateError("a variable is written under a condition that is known only at run time")
