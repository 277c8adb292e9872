"""The values in a checkpoint's JSON files, each checked as it is read."""

import contextlib
import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from clarinet.errors import ModelError, UnsupportedError

_LARGEST_COUNT = 1 << 14


@dataclass(frozen=True)
class Settings:
    """A key that is null counts as absent. One without a default is required."""

    values: Mapping[str, Any]
    file: str

    def get(self, key: str, default: Any = None) -> Any:
        return default if self.values.get(key) is None else self.values[key]

    def flag(self, key: str, default: bool = False) -> bool:
        # Versions of Transformers take null for false or for the default, so those have to agree.
        value = self.values.get(key, default)
        if value not in (True, False) and (value is not None or default):
            self.reject(key, "true or false")
        return bool(value)

    def choice(self, key: str, supported: Collection[Any], default: Any = None) -> Any:
        value = self.get(key, default)
        if not any(value == x for x in supported):
            self.refuse(key, f"only {', '.join(map(json.dumps, supported))} can be run")
        return value

    def positive(self, key: str, default: float | None = None) -> float:
        if not (number := _number(self.get(key, default))) > 0:
            self.reject(key, "a number above 0")
        return number

    def per_channel(self, key: str) -> list[float]:
        value = self.get(key)
        numbers = [_number(x) for x in (value if isinstance(value, list) else [value])]
        if len(numbers) not in (1, 3) or any(map(math.isnan, numbers)):
            self.reject(key, "a number, or a list of three")
        return numbers

    def integer(self, key: str, default: int | None = None) -> int:
        if not (number := _number(self.get(key, default))).is_integer():
            self.reject(key, "a whole number")
        return int(number)

    def counts(self, key: str, parts: object, expected: str) -> list[int]:
        """`parts`, which is the key's value or was taken from it, as whole numbers from 1."""
        numbers = [_number(x) for x in parts] if isinstance(parts, list) else []
        if not numbers or not all(x.is_integer() and 1 <= x <= _LARGEST_COUNT for x in numbers):
            self.reject(key, expected)
        return [int(x) for x in numbers]

    def reject(self, key: str, expected: str) -> NoReturn:
        if key not in self.values:
            raise ModelError(f"{self.file} lacks {key!r}")
        raise ModelError(f"{self._quoted(key)}, but it has to be {expected}")

    def refuse(self, key: str, reason: str) -> NoReturn:
        raise UnsupportedError(f"{self._quoted(key)}, but {reason}")

    def _quoted(self, key: str) -> str:
        return f"{self.file} has {key!r} as {json.dumps(self.values.get(key)):.80}"


def _number(value: object) -> float:
    """NaN, unless it is a finite number or the text of one."""
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with contextlib.suppress(ValueError, OverflowError):
            if math.isfinite(number := float(value)):
                return number
    return math.nan
