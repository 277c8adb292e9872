"""How a descriptor's members become the options of a layer in a file."""

import re
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

from clarinet.errors import ModelError


@dataclass
class Descriptor:
    """Members are in the order of Arm NN's constructor, where that takes any."""

    def _options(self) -> dict[str, Any]:
        """`m_PadLeft` is `pad_left`, and a member of an enumeration goes by its name."""
        options = {}
        for member in fields(self):
            value = getattr(self, member.name)
            if isinstance(member.default, IntEnum):
                kind = type(member.default)
                if value not in list(kind):
                    raise ModelError(f"{member.name} is {value!r}, which is no {kind.__name__}")
                value = kind(value).name
            options[re.sub(r"(?<!^)(?=[A-Z])", "_", member.name[2:]).lower()] = value
        return options
