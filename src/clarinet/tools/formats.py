"""Inputs that are neither NumPy's files nor images: sound, ONNX's tensors, and literals."""

import io
import json
import logging
import re
from pathlib import Path

import numpy as np

from clarinet.errors import InputError
from clarinet.frontends.model import TensorInfo
from clarinet.ir.types import FLOAT32, INT16, Array

logger = logging.getLogger(__name__)


def read_wav(path: Path, content: bytes, info: TensorInfo) -> Array:
    """Mono samples along the input's axis of time: its last that may vary, or else its longest."""
    import soundfile

    dtype, shape = info.dtype or FLOAT32, [None] if info.shape is None else info.shape
    if not shape or (dtype.kind != "f" and dtype != INT16):
        raise InputError(f"input {info.name!r} is {dtype}{shape}, which does not hold sound")
    try:
        samples, rate = soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot read {path} as sound: {error.error_string}") from None
    length = len(samples)
    lengths = [n if isinstance(n, int) else np.inf for n in shape]
    axis = max(reversed(range(len(shape))), key=lengths.__getitem__)
    if lengths[axis] not in (length, np.inf):
        raise InputError(f"{path} has {length} samples, but input {info.name!r} takes {shape}")
    message = "%s has %d samples at %d Hz, and is not resampled"
    logger.warning(message, path, length, rate, extra={"kind": "note"})
    mono: Array = samples.mean(1)
    if dtype == INT16:  # Asked for integers, libsndfile would not scale a file of floats.
        mono = np.rint(mono * 32768).clip(-32768, 32767)
    return mono.astype(dtype).reshape([length if i == axis else 1 for i in range(len(shape))])


def read_tensor_proto(path: Path, content: bytes, _: TensorInfo) -> Array:
    import onnx  # Slow to import.
    from google.protobuf.message import DecodeError

    try:
        tensor = onnx.load_tensor_from_string(content)
        if tensor.data_location == tensor.EXTERNAL:
            raise InputError(f"{path} keeps its values in another file, which is not supported")
        return onnx.numpy_helper.to_array(tensor)
    except InputError:
        raise
    except (DecodeError, KeyError, MemoryError, TypeError, ValueError):
        raise InputError(f"{path} is damaged, or is not a single ONNX tensor") from None


def literal(text: str) -> Array | None:
    """Numbers or truth values, as JSON writes them. A list needs no outer brackets."""
    text = re.sub(r"(?<!\d)\.(?=\d)", "0.", text.lower())  # People also write .5.
    try:
        items = json.loads(f"[{text}]")
        array = np.array(items[0] if len(items) == 1 else items)
    except (RecursionError, ValueError):
        return None
    return array if items and array.dtype.kind in "biuf" else None


READERS = {".pb": read_tensor_proto, ".wav": read_wav}
