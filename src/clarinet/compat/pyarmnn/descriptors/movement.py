"""The descriptors of layers that only move elements."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from clarinet.compat.pyarmnn import enumerations as enums
from clarinet.compat.pyarmnn.descriptors.base import Descriptor
from clarinet.compat.pyarmnn.enumerations import DataLayout
from clarinet.frontends.armnn.records import Record

_Sides: TypeAlias = Sequence[Sequence[int]]


class PermutationVector(tuple[int, ...]):
    def __init__(self, dimMappings: Iterable[int]) -> None:
        if sorted(self) != list(range(len(self))):
            raise RuntimeError(f"{tuple(self)} does not name each axis once")

    def GetSize(self) -> int:
        return len(self)

    def IsInverse(self, other: Sequence[int]) -> bool:
        return len(other) == len(self) and all(self[axis] == i for i, axis in enumerate(other))


@dataclass
class PermuteDescriptor(Descriptor):
    m_DimMappings: Sequence[int] = ()


class TransposeDescriptor(PermuteDescriptor):
    pass


@dataclass
class ReshapeDescriptor(Descriptor):
    m_TargetShape: Sequence[int] = ()


@dataclass
class SliceDescriptor(Descriptor):
    m_Begin: Sequence[int] = ()
    m_Size: Sequence[int] = ()


@dataclass
class StridedSliceDescriptor(Descriptor):
    m_Begin: Sequence[int] = ()
    m_End: Sequence[int] = ()
    m_Stride: Sequence[int] = ()
    m_BeginMask: int = 0
    m_EndMask: int = 0
    m_ShrinkAxisMask: int = 0
    m_EllipsisMask: int = 0
    m_NewAxisMask: int = 0
    m_DataLayout: int = DataLayout.NCHW

    def GetStartForAxis(self, inputShape: Sequence[int], axis: int) -> int:
        start = None if self.m_BeginMask >> axis & 1 else self.m_Begin[axis]
        found = slice(start, None, self.m_Stride[axis]).indices(inputShape[axis])[0]
        return min(max(found, 0), inputShape[axis] - 1)

    def GetStopForAxis(self, inputShape: Sequence[int], axis: int, startForAxis: int) -> int:
        if self.m_ShrinkAxisMask >> axis & 1:
            return startForAxis + 1
        stop = None if self.m_EndMask >> axis & 1 else self.m_End[axis]
        return slice(None, stop, self.m_Stride[axis]).indices(inputShape[axis])[1]


@dataclass
class PadDescriptor(Descriptor):
    m_PadList: _Sides = ()
    m_PadValue: float = 0.0
    m_PaddingMode: int = enums.PaddingMode.Constant


@dataclass
class SpaceToBatchNdDescriptor(Descriptor):
    m_BlockShape: Sequence[int] = (1, 1)
    m_PadList: _Sides = ((0, 0), (0, 0))
    m_DataLayout: int = DataLayout.NCHW


@dataclass
class BatchToSpaceNdDescriptor(Descriptor):
    m_BlockShape: Sequence[int] = (1, 1)
    m_Crops: _Sides = ((0, 0), (0, 0))
    m_DataLayout: int = DataLayout.NCHW


@dataclass
class SpaceToDepthDescriptor(Descriptor):
    m_BlockSize: int = 1
    m_DataLayout: int = DataLayout.NHWC


class DepthToSpaceDescriptor(SpaceToDepthDescriptor):
    pass


@dataclass
class ChannelShuffleDescriptor(Descriptor):
    m_NumGroups: int = 0
    m_Axis: int = 0


@dataclass
class StackDescriptor(Descriptor):
    m_Axis: int = 0
    m_NumInputs: int = 0
    m_InputShape: Sequence[int] = ()


@dataclass
class TileDescriptor(Descriptor):
    m_Multiples: Sequence[int] = ()


@dataclass
class GatherDescriptor(Descriptor):
    m_Axis: int = 0


@dataclass
class ScatterNdDescriptor(Descriptor):
    m_Function: int = enums.ScatterNdFunction.Update
    m_InputEnabled: bool = True
    m_Axis: int = 0
    m_AxisEnabled: bool = False


@dataclass(init=False)
class _Views(Descriptor):
    _rank: int
    _origins: list[list[int]]

    def __init__(self, numViews: int = 0, numDimensions: int = 4) -> None:
        self._rank, self._origins = numDimensions, [[0] * numDimensions for _ in range(numViews)]

    def GetNumViews(self) -> int:
        return len(self._origins)

    def GetNumDimensions(self) -> int:
        return self._rank

    def GetViewOrigin(self, idx: int) -> list[int]:
        return list(self._origins[idx])

    def SetViewOriginCoord(self, view: int, coord: int, value: int) -> None:
        self._set(self._origins, view, coord, value)

    def _set(self, rows: list[list[int]], view: int, coord: int, value: int) -> None:
        if view not in range(len(rows)) or coord not in range(self._rank):
            raise RuntimeError(f"there is no view {view} with an axis {coord}")
        rows[view][coord] = value

    def _options(self) -> dict[str, Any]:
        origins = [Record(values=x) for x in self._origins]
        return {"views": len(origins), "rank": self._rank, "origins": origins}


@dataclass(init=False)
class ConcatDescriptor(_Views):
    _axis: int = 1

    def GetConcatAxis(self) -> int:
        return self._axis

    def SetConcatAxis(self, concatAxis: int) -> None:
        self._axis = concatAxis

    def _options(self) -> dict[str, Any]:
        return {**super()._options(), "concat_axis": self._axis}


@dataclass(init=False)
class SplitterDescriptor(_Views):
    _sizes: list[list[int]]

    def __init__(self, numViews: int = 0, numDimensions: int = 4) -> None:
        super().__init__(numViews, numDimensions)
        self._sizes = [list(zeros) for zeros in self._origins]

    def GetViewSizes(self, idx: int) -> list[int]:
        return list(self._sizes[idx])

    def SetViewSize(self, view: int, coord: int, value: int) -> None:
        self._set(self._sizes, view, coord, value)

    def GetOrigins(self) -> ConcatDescriptor:
        origins = ConcatDescriptor(0, self._rank)
        origins._origins = self._origins
        return origins

    def _options(self) -> dict[str, Any]:
        sizes = [Record(values=x) for x in self._sizes]
        return {"places": Record(**super()._options()), "sizes": sizes}


def CreateDescriptorForConcatenation(
    shapes: Iterable[Sequence[int]], concatenationDimension: int
) -> ConcatDescriptor:
    extents, axis = [list(x) for x in shapes], concatenationDimension
    across = {(*x[:axis], *x[axis + 1 :], len(x)) for x in extents}
    if len(across) != 1 or axis not in range(len(extents[0])):
        raise RuntimeError(f"the shapes {extents} cannot be joined along axis {axis}")
    descriptor = ConcatDescriptor(len(extents), len(extents[0]))
    descriptor.SetConcatAxis(axis)
    for view in range(len(extents)):
        descriptor.SetViewOriginCoord(view, axis, sum(x[axis] for x in extents[:view]))
    return descriptor
