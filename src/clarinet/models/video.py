"""Reading and writing videos, through PyAV."""

import contextlib
import logging
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np
from PIL import Image

from clarinet.errors import InputError
from clarinet.ir.types import Array

logger = logging.getLogger(__name__)

SUFFIXES = (
    *(".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc"),
    *(".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"),
    *(".ogv", ".ts", ".webm", ".wmv", ".y4m"),
)
WRITTEN_SUFFIXES = ".mkv", ".mov", ".mp4", ".webm"
"""These keep each frame's own time."""
_FRAMES_AHEAD = 3
_USUAL_RATE, _TICK = Fraction(25), Fraction(1, 60_000)


class Video:
    """A file's first video stream. Iterating gives each frame's time and its upright RGB."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, av = path, _pyav()
        with _reporting(f"cannot read {path}"):
            # A name with a colon stays a file's, and a playlist cannot lead to the network.
            self._container = av.open(f"file:{path}", options={"protocol_whitelist": "file"})
        if not self._container.streams.video:
            self._container.close()
            raise InputError(f"{path} has no video")
        self._stream = stream = self._container.streams.video[0]
        self._decoder = ThreadPoolExecutor(1, "clarinet-video")
        self.rate: Fraction = stream.guessed_rate or _USUAL_RATE
        own = float((stream.duration or 0) * (stream.time_base or 0))
        self._duration = own or (self._container.duration or 0) / av.time_base
        self.length: int = stream.frames or round(self._duration * self.rate)
        """In frames. It may be an estimate, and is 0 if the file does not tell."""

    def __iter__(self) -> Iterator[tuple[float, Array]]:
        frames = self._decoded()
        ahead = deque(self._decoder.submit(next, frames, None) for _ in range(_FRAMES_AHEAD))
        while frame := ahead.popleft().result():
            ahead.append(self._decoder.submit(next, frames, None))
            yield frame

    def _decoded(self) -> Iterator[tuple[float, Array]]:
        count, start = 0, None
        with _reporting(f"cannot decode {self._path}"):
            for frame in self._container.decode(self._stream):
                seconds = float(count / self.rate if frame.time is None else frame.time)
                start = seconds if start is None else start
                rgb = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield seconds - start, np.ascontiguousarray(rgb)
                count += 1
        if not count:
            raise InputError(f"{self._path} has no frames")
        if (end := seconds - (start or 0)) + 1 < 0.9 * self._duration:
            message = "%s seems cut short: its frames end after %.1f of its %.1f s"
            logger.warning(message, self._path, end, self._duration)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._decoder.shutdown(cancel_futures=True)
        self._container.close()


class VideoWriter:
    """The file is replaced at the end, by the frames that there are, even after an interruption."""

    def __init__(self, path: Path, rate: Fraction) -> None:
        self._path, self._rate, self._av = path, rate, _pyav()
        self._partial = path.with_name(f".{os.getpid()}-partial{path.suffix}")
        self._stream: Any = None
        self._ticks = -1
        with _reporting(f"cannot write {path}"):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._container = self._av.open(f"file:{self._partial}", "w")

    def write(self, seconds: float, picture: Image.Image) -> None:
        with _reporting(f"cannot write {self._path}"):
            stream = self._stream or self._new_stream(picture.height, picture.width)
            frame = self._av.VideoFrame.from_image(picture)
            ticks = max(round(seconds / _TICK), self._ticks + 1)
            frame.pts, frame.time_base = ticks, _TICK
            self._container.mux(stream.encode(frame))
            self._ticks = ticks

    def _new_stream(self, height: int, width: int) -> Any:
        codec = self._container.default_video_codec
        self._stream = stream = self._container.add_stream(codec, self._rate)
        encoder = stream.codec_context
        # Players want chroma at half the size, which needs even sides.
        encoder.height, encoder.width = height + height % 2, width + width % 2
        encoder.pix_fmt, encoder.time_base = "yuv420p", _TICK
        encoder.bit_rate = round(height * width * self._rate / 5)
        if encoder.name == "libx264":
            encoder.options = {"preset": "veryfast"}
        return stream

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        has_frames = self._ticks >= 0
        try:
            with _reporting(f"cannot write {self._path}"), self._container:
                if has_frames:
                    self._container.mux(self._stream.encode())
            if has_frames:
                with _reporting(f"cannot write {self._path}"):
                    self._partial.replace(self._path)
        finally:
            self._partial.unlink(missing_ok=True)


def check_pyav() -> None:
    _pyav()


def _pyav() -> ModuleType:
    try:
        import av
    except ImportError:
        raise InputError("a video needs PyAV: pip install 'clarinet[video]'") from None
    return av


@contextlib.contextmanager
def _reporting(failure: str) -> Iterator[None]:
    try:
        yield
    except (_pyav().FFmpegError, OSError, ValueError) as error:
        raise InputError(f"{failure}: {getattr(error, 'strerror', None) or error}") from None
