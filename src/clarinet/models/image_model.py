"""A model file that takes one image."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import InputError, ModelError
from clarinet.frontends.loading import ModelSource
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32, INT8, INT32, Array
from clarinet.models.labels import Labels, read_labels
from clarinet.models.metadata import metadata_of
from clarinet.models.pixels import PixelFormat, channel_axis_of
from clarinet.nn.arguments import Ints
from clarinet.runtime.arrays import Value
from clarinet.session import Session
from clarinet.vision.arguments import as_size
from clarinet.vision.formats import Format

PerChannel: TypeAlias = float | Sequence[float] | str


class ImageModel:
    """What the caller gives goes before the metadata, and that before what is usual."""

    def __init__(
        self,
        model: ModelSource,
        labels: Labels | None,
        size: Ints | None,
        pixels: dict[str, Any],
        options: dict[str, Any],
        *,
        usual_side: int,
    ) -> None:
        self._given = {key: value for key, value in pixels.items() if value is not None}
        PixelFormat.of(**vars(PixelFormat()) | self._given)  # A mistake should cost no build.
        self.labels = [] if labels is None else read_labels(labels)
        self.session = Session(model, **{"specialize": True, **options})
        self.metadata = metadata_of(self.session)
        self.labels = self.labels or self.metadata.labels

        inputs = self.session.get_inputs()
        if len(inputs) != 1 or not (axis := channel_axis_of(inputs[0].shape or [])):
            takes = ", ".join(f"{x.name!r} of shape {x.shape}" for x in inputs) or "nothing"
            raise ModelError(f"the model has to take one image, but it takes {takes}")
        self._input, self._channel_axis, declared = inputs[0], axis, inputs[0].shape or []
        self._batch = [n if isinstance(n, int) else 1 for n in declared[:-3]]
        self._is_gray = declared[axis] == 1

        sides = declared[-2:] if axis == -3 else declared[-3:-1]
        noted = self.metadata.size if len(self.metadata.size) == 2 else usual_side
        wanted = as_size(noted if size is None else size)
        self.size = as_size(
            [n if isinstance(n, int) else free for n, free in zip(sides, wanted, strict=True)]
        )
        if size is not None and self.size != wanted:
            raise InputError(f"the model's size is fixed at {self.size[0]},{self.size[1]}")

    def pixel_format(self, usual: PixelFormat) -> PixelFormat:
        return PixelFormat.of(**vars(usual) | self.metadata.pixels | self._given)

    def describe(self, pixels: PixelFormat) -> str:
        colors = "gray" if self._is_gray else "BGR" if pixels.bgr else "RGB"
        mean, std = (",".join(f"{x:g}" for x in xs) for xs in (pixels.mean, pixels.std))
        scaling = f" with mean {mean} and std {std}" if self._is_scaled else " as it is"
        return f"{self.size[1]} x {self.size[0]} {colors}{scaling}"

    def colors(self, pixels: PixelFormat) -> Format:
        return "gray" if self._is_gray else "bgr" if pixels.bgr else "rgb"

    def encode(self, image: Tensor, pixels: PixelFormat) -> Tensor:
        """The input, from an image that has its size and its `colors`."""
        x, dtype = image.reshape(*self.size, -1), self._input.dtype or FLOAT32
        if self._is_scaled:
            mean, std = (
                pixels.per_channel(xs, x.extents[-1])[:: -1 if pixels.bgr else 1]
                for xs in (pixels.mean, pixels.std)
            )
            x = (x - mean) / std
            if quantization := self._input.quantization:
                x = nn.quantize(x, quantization, dtype)
        elif dtype == INT8:
            x = x.astype(INT32) - 128
        x = nn.moveaxis(x.astype(dtype), -1, self._channel_axis)
        return nn.broadcast_to(x, (*self._batch, *x.extents))

    def run(self, batch: Value) -> list[Any]:
        return self.session.run(None, {self._input.name: batch})

    def blank_outputs(self) -> list[Array]:
        """Their real values for an input of zeros, which also builds the kernels."""
        shape = list(self.size)
        shape.insert(self._channel_axis + 3, 1 if self._is_gray else 3)
        return self.real_arrays(self.run(np.zeros([*self._batch, *shape], self._input.dtype)))

    def real_arrays(self, outputs: Sequence[Any]) -> list[Array]:
        arrays = []
        for x, info in zip(outputs, self.session.get_outputs(), strict=True):
            if info.quantization:
                scale, zero_point = info.quantization.parameters(len(x.shape))
                x = (np.asarray(x, FLOAT32) - zero_point) * scale
            arrays.append(np.asarray(x))
        return arrays

    def real_tensors(self, outputs: Sequence[Tensor]) -> list[Tensor]:
        pairs = zip(outputs, self.session.get_outputs(), strict=True)
        return [
            nn.cast(nn.quantized(x, info.quantization) if info.quantization else x, FLOAT32)
            for x, info in pairs
        ]

    @property
    def _is_scaled(self) -> bool:
        """Bytes are pixels, unless the caller says what their real values are."""
        dtype, is_given = self._input.dtype or FLOAT32, self._given.keys() & {"mean", "std"}
        if dtype.kind == "f":
            return True
        return bool(self._input.quantization and (is_given or dtype.itemsize > 1))
