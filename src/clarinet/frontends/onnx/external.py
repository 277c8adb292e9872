"""The files in which a model keeps its weights."""

from collections.abc import Callable
from pathlib import PurePosixPath

from onnx import onnx_ml_pb2 as messages

from clarinet.errors import ModelError
from clarinet.frontends.large_file import LargeFile
from clarinet.ir.types import Array


class ExternalData:
    def __init__(self, open_sibling: Callable[[str], LargeFile]) -> None:
        self._open_sibling = open_sibling

    def reader(self, proto: messages.TensorProto, length: int) -> Callable[[], Array]:
        """A function that reads the tensor's `length` bytes."""
        fields = {entry.key: entry.value for entry in proto.external_data}
        location, start = fields.get("location", ""), fields.get("offset", "0")
        is_text = isinstance(location, str) and isinstance(start, str)
        if not is_text or "\0" in location or not start.isdecimal() or len(start) > 20:
            raise ModelError(f"the place of tensor {proto.name!r} in its weights file is damaged")
        name = PurePosixPath(location.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts or ":" in location or not name.parts:
            raise ModelError(
                f"tensor {proto.name!r} is in {location!r}, outside the model's folder"
            )
        file = self._open_sibling(str(name))
        if int(start) + length > file.size:
            raise ModelError(f"the weights file {name} is too short to hold tensor {proto.name!r}")
        return file.reader(int(start), length)
