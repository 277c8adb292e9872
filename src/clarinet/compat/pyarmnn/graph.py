"""The layers of a network that is being built, and the slots that connect them."""

import copy
import itertools
from typing import TypeAlias, TypeVar

from clarinet.compat.pyarmnn.descriptors.base import Descriptor
from clarinet.compat.pyarmnn.tensors import ConstTensor, TensorInfo

Name: TypeAlias = str | None
T = TypeVar("T")

_guids = itertools.count(1)


class IInputSlot:
    def __init__(self) -> None:
        self._source: IOutputSlot | None = None

    def GetConnection(self) -> "IOutputSlot | None":
        return self._source


class IOutputSlot:
    def __init__(self, guid: int, index: int) -> None:
        self._guid, self._index = guid, index
        self._info: TensorInfo | None = None
        self._readers: list[IInputSlot] = []

    def Connect(self, destination: IInputSlot) -> int:
        if destination._source is not None:
            raise RuntimeError("the input slot has a connection already")
        destination._source = self
        self._readers.append(destination)
        return len(self._readers) - 1

    def Disconnect(self, slot: IInputSlot) -> None:
        if slot in self._readers:
            self._readers.remove(slot)
            slot._source = None

    def GetNumConnections(self) -> int:
        return len(self._readers)

    def GetConnection(self, index: int) -> IInputSlot:
        return _item(self._readers, index, "connection")

    def SetTensorInfo(self, tensorInfo: TensorInfo) -> None:
        self._info = TensorInfo(tensorInfo)

    def GetTensorInfo(self) -> TensorInfo:
        return TensorInfo(self._info or ())

    def IsTensorInfoSet(self) -> bool:
        return self._info is not None

    def CalculateIndexOnOwner(self) -> int:
        return self._index

    def GetOwningLayerGuid(self) -> int:
        return self._guid

    def __getitem__(self, index: int) -> IInputSlot:
        return self._readers[index]

    def __len__(self) -> int:
        return len(self._readers)


class IConnectableLayer:
    def __init__(self, kind: str, name: Name, inputs: int, outputs: int) -> None:
        self._kind, self._name, self._guid = kind, name or "", next(_guids)
        self._inputs = [IInputSlot() for _ in range(inputs)]
        self._outputs = [IOutputSlot(self._guid, i) for i in range(outputs)]
        self._descriptor: Descriptor | None = None
        self._tensors: dict[str, ConstTensor] = {}
        self._binding: int | None = None

    def GetName(self) -> str:
        return self._name

    def GetGuid(self) -> int:
        return self._guid

    def GetNumInputSlots(self) -> int:
        return len(self._inputs)

    def GetNumOutputSlots(self) -> int:
        return len(self._outputs)

    def GetInputSlot(self, index: int) -> IInputSlot:
        return _item(self._inputs, index, "input slot")

    def GetOutputSlot(self, index: int) -> IOutputSlot:
        return _item(self._outputs, index, "output slot")


def _item(items: list[T], index: int, what: str) -> T:
    if index not in range(len(items)):
        raise RuntimeError(f"there is no {what} {index}, since there are {len(items)}")
    return items[index]


class Graph:
    def __init__(self) -> None:
        self._layers: list[IConnectableLayer] = []

    def _add(
        self,
        kind: str,
        name: Name,
        descriptor: Descriptor | None = None,
        inputs: int = 1,
        outputs: int = 1,
        **tensors: ConstTensor | None,
    ) -> IConnectableLayer:
        """The layer has copies, so a script may go on to change its descriptor and its arrays."""
        if not isinstance(descriptor, Descriptor | None):
            raise TypeError(f"a layer takes a descriptor, not {type(descriptor).__name__}")
        layer = IConnectableLayer(kind, name, inputs, outputs)
        layer._descriptor = copy.deepcopy(descriptor)
        for key, x in tensors.items():
            if not isinstance(x, ConstTensor | None):
                raise TypeError(f"a layer takes a ConstTensor as {key}, not {type(x).__name__}")
            if x is not None:
                layer._tensors[key] = ConstTensor(x.GetInfo(), x.get_memory_area().copy())
        self._layers.append(layer)
        return layer

    def _add_end(self, kind: str, binding: int, name: Name) -> IConnectableLayer:
        if any((x._kind, x._binding) == (kind, binding) for x in self._layers):
            raise RuntimeError(f"the network has an {kind.lower()} with the id {binding} already")
        layer = self._add(kind, name, None, int(kind == "Output"), int(kind == "Input"))
        layer._binding = binding
        return layer
