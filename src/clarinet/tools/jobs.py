"""A model as a function from one file's bytes to those of its results, here or on a cluster."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clarinet.errors import InputError, ModelError
from clarinet.frontends.loading import ModelSource
from clarinet.session import Session
from clarinet.session.options import Options
from clarinet.session.session import open_session
from clarinet.tools.files import decode_inputs, encode_outputs
from clarinet.tools.pixels import PixelFormat


class BadFileError(InputError):
    """The fault is one file's, so the others can go on."""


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

    def __call__(self, name: str, content: bytes) -> bytes:
        session = self.session()
        declared = session.get_inputs()
        try:
            feed = decode_inputs(Path(name), content, declared[0], declared, self.pixels)
            with self._lock:  # No state passes from one file to the next.
                session.reset()
                arrays, infos = session.run(None, feed), session.get_outputs()
        except (InputError, ModelError) as error:
            raise BadFileError(str(error)) from None
        outputs = {info.name: x for info, x in zip(infos, arrays, strict=True)}
        return encode_outputs(".npz", outputs, self.pixels)

    def close(self) -> None:
        if self._session:
            self._session.close()
