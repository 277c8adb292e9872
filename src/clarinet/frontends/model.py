"""What every front end gives: a function of tensors, and what is declared about its ends."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from clarinet.ir.state import Variable
from clarinet.ir.types import DType, Quantization, TensorType

if TYPE_CHECKING:
    from clarinet.ir.tensor import Tensor

_ONNX_RUNTIME_TYPE_NAMES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. What the model does not declare is None.

    An extent in `shape` is a number, or if it may vary, its name or None.
    """

    name: str
    shape: list[int | str | None] | None = None
    dtype: DType | None = None
    quantization: Quantization | None = None

    @property
    def type(self) -> str | None:
        """The type as ONNX Runtime spells it, such as "tensor(float)"."""
        if self.dtype is None:
            return None
        return f"tensor({_ONNX_RUNTIME_TYPE_NAMES.get(self.dtype.name, self.dtype.name)})"


@dataclass(frozen=True)
class SpecialInfo(TensorInfo):
    """Of a type that no device array has, such as a sequence or strings."""

    spelling: str = ""

    @property
    def type(self) -> str:
        return self.spelling


class Packing(NamedTuple):
    """An output that leaves the device as the tensors named `parts`."""

    parts: Sequence[str]
    unpack: Callable[..., Any]
    """Gives the output, from an array for each part."""


def static_type(info: TensorInfo) -> TensorType | None:
    """The shape and type, if both are fully known."""
    extents = tuple(n for n in info.shape or () if isinstance(n, int))
    if info.dtype is None or info.shape is None or len(extents) < len(info.shape):
        return None
    return TensorType(extents, info.dtype)


@dataclass(frozen=True)
class NodeInfo:
    name: str
    operator: str
    lacking: str | None = None
    """Why only the host can run it, if its operator alone says so."""


class Layer(NamedTuple):
    """A tensor that one of the model's nodes makes."""

    node: str
    operator: str
    name: str
    tensor: "Tensor"


Traced: TypeAlias = tuple[dict[str, "Tensor"], Iterable[Layer]]


@dataclass(frozen=True)
class Model:
    trace_layers: Callable[[Mapping[str, "Tensor"]], Traced]
    """From inputs by name to outputs by name, in order, and to the layers on the way."""
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    """Empty if only tracing can tell."""
    optional_inputs: list[TensorInfo] = field(default_factory=list)
    """Those that have a default, which a run may replace by name."""
    variables: Collection[Variable] = ()
    nodes: Sequence[NodeInfo] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """What the file says of itself, by ONNX Runtime's names."""
    packings: Mapping[str, Packing] = field(default_factory=dict)
    """For the outputs that are not plain tensors. A trace gives their parts in their place."""
    digests: Callable[[], list[str]] | None = None
    """Of its files, if it has several. Loading it again by its path may find others."""

    def trace(self, inputs: Mapping[str, "Tensor"]) -> dict[str, "Tensor"]:
        return self.trace_layers(inputs)[0]
