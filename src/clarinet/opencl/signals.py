"""The LLVM in PoCL takes over the process's signals when the driver starts.

It swallows SIGUSR1 from then on. At the next SIGINT or SIGTERM it puts back the handlers that it
found, in place of any that the program has set since.
"""

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterator

# Not those of faults: PoCL needs its handler of SIGFPE for a kernel that divides by zero.
_NAMES = "SIGHUP", "SIGINT", "SIGPIPE", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGXFSZ"
_SIGNALS = [signal.Signals[name] for name in _NAMES] if os.name == "posix" else []
_ACTION_BYTES = 256  # More than any system's `struct sigaction`.


@contextlib.contextmanager
def keeping_handlers() -> Iterator[None]:
    """Through the C library, since only the main thread may call `signal.signal`."""
    with contextlib.ExitStack() as afterwards:
        for number in _SIGNALS:
            action = ctypes.create_string_buffer(_ACTION_BYTES)
            if ctypes.pythonapi.sigaction(number, None, action) == 0:
                afterwards.callback(_restore, number, action, signal.getsignal(number))
        yield


def _restore(number: int, action: object, handler: object) -> None:
    if signal.getsignal(number) is handler:  # Unless another thread has set a new one meanwhile.
        ctypes.pythonapi.sigaction(number, action, None)
