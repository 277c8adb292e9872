"""A fresh process that uses OpenCL on behalf of a forked one, in which the driver is lost."""

import functools
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from clarinet.errors import DeviceError, Error

T = TypeVar("T")


class _Worker:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        for end in ours, theirs:
            end.setblocking(True)  # Whatever the program's default timeout is.
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the program. This ends when that does.
            )
        self.connection, self.lock = Connection(ours.detach()), threading.Lock()
        self.calls = 0


@functools.cache
def _worker_of(process_id: int) -> _Worker:
    return _Worker()


def call(function: Callable[..., T], *arguments: Any) -> T:
    """The function, its arguments and its result have to pickle."""
    worker = _worker_of(os.getpid())
    with worker.lock:
        worker.calls += 1
        try:
            worker.connection.send((worker.calls, function, arguments))
            number, result = worker.connection.recv()
            while number != worker.calls:  # The answer to a call that was interrupted.
                number, result = worker.connection.recv()
        except (EOFError, ConnectionError):
            raise DeviceError("the process that runs this forked one's models has ended") from None
    if isinstance(result, Error):
        raise result
    return result  # type: ignore[no-any-return]


def _serve(connection: Connection) -> None:
    try:
        while True:
            number, function, arguments = connection.recv()
            try:
                result = function(*arguments)
            except Error as error:
                result = error
            connection.send((number, result))
    except (EOFError, ConnectionError):
        return


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
