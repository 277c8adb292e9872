"""A model as a function from one file's bytes to those of its results, here or on a cluster."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from clarinet.errors import InputError, ModelError
from clarinet.frontends.loading import ModelSource
from clarinet.models.pixels import PixelFormat
from clarinet.session import Session
from clarinet.session.options import Options
from clarinet.session.recipes import model_of, open_session
from clarinet.tools.files import accepted_inputs, decode_inputs, encode_outputs
from clarinet.tools.outputs import as_arrays


class BadFileError(InputError):
    """The fault is one file's, so the others can go on."""


class FileResult(NamedTuple):
    npz: bytes
    unused: list[str]
    """The file's arrays that the model does not take."""


@dataclass
class Job:
    """Any thread may call it. It opens its session at first use, wherever it is by then."""

    source: ModelSource
    options: Options
    pixels: PixelFormat
    _session: Session | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self.source, self.options, self.pixels)

    def session(self) -> Session:
        with self._lock:
            self._session = self._session or open_session(self.source, self.options)
            return self._session

    def __call__(self, name: str, content: bytes) -> FileResult:
        session = self.session()
        accepted = accepted_inputs(model_of(session))
        unused: list[str] = []
        try:
            feed = decode_inputs(Path(name), content, accepted[0], accepted, self.pixels, unused)
            with self._lock:  # No state passes from one file to the next.
                session.reset()
                outputs, infos = session.run(None, feed), session.get_outputs()
        except (InputError, ModelError) as error:
            raise BadFileError(str(error)) from None
        return FileResult(encode_outputs(".npz", as_arrays(infos, outputs), self.pixels), unused)

    def close(self) -> None:
        if self._session:
            self._session.close()
