"""What a first use has found, and its file in the cache. A faulty file counts as missing."""

import hashlib
import json
from typing import Any, NamedTuple, Self

from clarinet.cache import cache_directory, mark_used, write_rebuildable
from clarinet.kernels.targets.profile import Profile
from clarinet.kernels.targets.variants import VARIANTS
from clarinet.opencl import Hardware
from clarinet.runtime import software

_FORMAT, _VERSION = "clarinet-measurement", 1


class Measurement(NamedTuple):
    chosen: list[str]
    """Names of `VARIANTS`, in the order in which they apply."""
    trials: dict[str, str]
    """For people: what became of each variant that was tried."""
    is_complete: bool

    def applied_to(self, profile: Profile) -> Profile:
        for name in self.chosen:
            profile = VARIANTS[name](profile)
        return profile

    def as_json(self) -> dict[str, Any]:
        return {"format": _FORMAT, "version": _VERSION, **self._asdict()}

    @classmethod
    def from_json(cls, document: object) -> Self | None:
        match document:
            case {
                "format": kind,
                "version": version,
                "chosen": list(chosen),
                "trials": dict(trials),
                "is_complete": bool(is_complete),
            } if (kind, version) == (_FORMAT, _VERSION):
                if all(isinstance(name, str) and name in VARIANTS for name in chosen):
                    return cls(chosen, trials, is_complete)
        return None


class MeasurementFile:
    """That of one device, driver and Clarinet. Its folder is its own, so that it can be locked."""

    def __init__(self, hardware: Hardware) -> None:
        # A frozen program has no digest, but its profile still tells of most changes.
        identity = hardware.open().programs.identity, hardware.profile, software.AT_IMPORT
        self.key = hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
        self.path = cache_directory() / f"measurements-v{_VERSION}" / self.key / "choice.json"

    def read(self) -> Measurement | None:
        try:
            document = json.loads(self.path.read_bytes())
        except (OSError, ValueError, RecursionError):
            return None
        mark_used(self.path)
        return Measurement.from_json(document)

    def write(self, measurement: Measurement) -> None:
        write_rebuildable(self.path, json.dumps(measurement.as_json(), indent=1).encode() + b"\n")
