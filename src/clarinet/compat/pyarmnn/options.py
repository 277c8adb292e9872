"""Arm NN's back ends and options, and what they come to in Clarinet."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from clarinet.runtime.device import devices
from clarinet.runtime.tuning import Level

ShapeInferenceMethod_ValidateOnly, ShapeInferenceMethod_InferAndValidate = 0, 1

DEVICE_KINDS = {"GpuAcc": "gpu", "CpuAcc": "cpu", "CpuRef": "reference"}


@dataclass(frozen=True)
class BackendId:
    _name: str

    def Get(self) -> str:
        return self._name

    def IsCpuRef(self) -> bool:
        return self._name == "CpuRef"

    def __str__(self) -> str:
        return self._name


class IDeviceSpec:
    def GetSupportedBackends(self) -> tuple[BackendId, ...]:
        kinds = {"reference", *(device.kind for device in devices())}
        return tuple(BackendId(name) for name, kind in DEVICE_KINDS.items() if kind in kinds)

    def __str__(self) -> str:
        names = ", ".join(map(str, self.GetSupportedBackends()))
        return f"IDeviceSpec {{ supportedBackends: [{names}]}}"


@dataclass(frozen=True)
class BackendOption:
    _name: str
    _value: Any

    def GetName(self) -> str:
        return self._name

    def GetValue(self) -> Any:
        return self._value


class BackendOptions(list[BackendOption]):
    def __init__(self, backend: BackendId | str, options: Iterable[BackendOption] = ()) -> None:
        super().__init__(options)
        self._backend = BackendId(str(backend))

    def GetBackendId(self) -> BackendId:
        return self._backend

    def AddOption(self, option: BackendOption) -> None:
        self.append(option)

    def GetOptionCount(self) -> int:
        return len(self)

    def GetOption(self, index: int) -> BackendOption:
        return self[index]


@dataclass
class CreationOptions:
    m_DynamicBackendsPath: str = ""
    m_EnableGpuProfiling: bool = False
    m_BackendOptions: Sequence[BackendOptions] = field(default_factory=list)


@dataclass
class OptimizerOptions:
    m_ReduceFp32ToFp16: bool = False
    m_Debug: bool = False
    m_ReduceFp32ToBf16: bool = False
    m_shapeInferenceMethod: int = ShapeInferenceMethod_ValidateOnly
    m_ImportEnabled: bool = False
    m_ModelOptions: Sequence[BackendOptions] = field(default_factory=list)
    m_ExportEnabled: bool = False


@dataclass
class INetworkProperties:
    m_ImportEnabled: bool = False
    m_ExportEnabled: bool = False


def tuning_keywords(
    groups: Iterable[BackendOptions], backend: str
) -> tuple[dict[str, Any], list[str]]:
    """Those of `Session` for a back end's options, and warnings."""
    given = {
        option.GetName(): option.GetValue()
        for group in groups
        if str(group.GetBackendId()) == backend
        for option in group
    }
    levels, level, warnings = get_args(Level), given.get("TuningLevel", 0), []
    if level not in range(len(levels)):
        warnings.append(f"WARNING: TuningLevel has to be from 0 to 3, not {level!r}; using 0")
        level = 0
    keywords = {"tuning": levels[level]}
    if name := given.get("TuningFile"):
        # Beside Arm NN's own file, which has another format and is left as it is.
        path = Path(f"{name}.json")
        if level or path.exists():
            keywords["tuning_file"] = path
        else:
            warnings.append(f"WARNING: there is no {path}; a TuningLevel above 0 writes it")
    return keywords, warnings
