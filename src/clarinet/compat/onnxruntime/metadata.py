"""What a session tells of its model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from clarinet.compat.onnxruntime.options import arguments_of
from clarinet.frontends.loading import ModelSource
from clarinet.frontends.model import TensorInfo

NodeArg = TensorInfo


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    graph_description: str = ""
    domain: str = ""
    description: str = ""
    version: int = 0
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


Overrides = dict[str | tuple[str, int], int]
"""Sizes for extents that may vary: by their names, or by a tensor's name and an axis."""


def overrides_of(options: Any, source: Callable[[], ModelSource]) -> Overrides:
    sizes: Overrides = dict(arguments_of(options, "add_free_dimension_override_by_name"))
    if denoted := arguments_of(options, "add_free_dimension_override_by_denotation"):
        import onnx  # Slow to import.

        by_denotation, model = {name.upper(): size for name, size in denoted}, source()
        graph = (
            onnx.load_from_string(model)
            if isinstance(model, bytes)
            else onnx.load(str(model), load_external_data=False)
        ).graph
        for tensor in graph.input:
            for axis, extent in enumerate(tensor.type.tensor_type.shape.dim):
                if size := by_denotation.get(extent.denotation.upper()):
                    sizes[extent.dim_param or (tensor.name, axis)] = size
    return sizes


def described(infos: Sequence[TensorInfo], overrides: Overrides) -> list[NodeArg]:
    """Copies, since programs fill in the shapes that they get. An unknown shape is empty."""

    def extent(name: str, axis: int, n: int | str | None) -> int | str | None:
        return n if isinstance(n, int) else overrides.get(n or (name, axis), n)

    return [
        replace(x, shape=[extent(x.name, *pair) for pair in enumerate(x.shape or ())])
        for x in infos
    ]
