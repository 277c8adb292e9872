"""How a kernel comes by the memory of its operands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clarinet.ir.primitives import Primitive
from clarinet.ir.tensor import apply
from clarinet.ir.types import UINT8, Array, DType, TensorType, round_up
from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.kernels.codegen.operands import Operand, Storage
from clarinet.kernels.codegen.printing import memory_type
from clarinet.kernels.codegen.signature import Parameter
from clarinet.symbolic import Extent, is_static

# Larger constants keep buffers of their own, which other executables and kernels can then share.
_LARGEST_BUNDLED = 64 << 10


class Pointer(NamedTuple):
    storage: Storage
    itemsize: int
    first_element: Extent
    is_offset_only: bool = False
    """Whether the kernel reaches it through the buffer of another argument."""


class _Use(NamedTuple):
    name: str
    type: str
    pointer: Pointer
    through: str | None = None


@dataclass(frozen=True)
class _Bundle(Primitive):
    """The bytes of its inputs, each at the start of so many."""

    sizes: tuple[int, ...]

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType((sum(self.sizes),), UINT8)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        parts = (x.tobytes().ljust(n, b"\0") for x, n in zip(inputs, self.sizes, strict=True))
        return [np.frombuffer(b"".join(parts), UINT8)]


@dataclass
class Parameters:
    """Gives each operand a pointer, `name`, and an offset from that, `name`_offset."""

    _uses: list[_Use] = field(default_factory=list)
    _local: dict[Storage, str] = field(default_factory=dict)
    _arrays: list[str] = field(default_factory=list)

    def add(self, name: str, type: str, operand: Operand, through: str | None = None) -> None:
        """`through` names an operand that is sure to be placed in the same buffer."""
        innermost = operand.index_map
        while innermost.base is not None:
            innermost = innermost.base
        pointer = Pointer(operand.storage, operand.dtype.itemsize, innermost.offset, bool(through))
        self._uses.append(_Use(name, type, pointer, through))

    def is_local(self, storage: Storage) -> bool:
        return storage in self._local

    def keep_local(self, storage: Storage, word: DType) -> None:
        """`storage` exists only in the work-group's local memory, as an array of such words."""
        name = self._local[storage] = f"kept{len(self._local)}"
        length = storage.nbytes // word.itemsize + 1
        self._arrays.append(f"local {memory_type(word)} {name}[{length}];")

    def declare(self, cheap_buffers: float) -> tuple[list[Parameter], list[Pointer], list[str]]:
        """The parameters, the memory for each, and the statements that make the other pointers.

        With more than `cheap_buffers`, small constants are bundled into one.
        """
        passed = [use for use in self._uses if use.pointer.storage not in self._local]
        statements = self._arrays.copy()
        for use in self._uses:
            if kept := self._local.get(use.pointer.storage):
                statements.append(_alias(use, "local", kept))

        small = [use for use in passed if _can_be_bundled(use.pointer)]
        if sum(not use.through for use in passed) > cheap_buffers and len(small) > 1:
            storages = [use.pointer.storage for use in small]
            sizes = tuple(round_up(x.nbytes, ALIGNMENT) for x in storages)
            bundle = apply(_Bundle(sizes), *(x.content for x in storages if x.content is not None))
            passed = [use for use in passed if use not in small]
            pointer = Pointer(Storage(bundle.numel, UINT8, bundle), 1, 0)
            passed.append(_Use("bundle", "const uchar", pointer))
            for i, use in enumerate(small):
                address = f"bundle + bundle_offset + {sum(sizes[:i])}"
                statements.append(_alias(use, "global", address))
        parameters = []
        for name, type, pointer, through in passed:
            if pointer.storage.is_image:
                parameters.append(Parameter("read_only image2d_t", name))
            elif through:
                statements.append(f"global {type} *{name} = (global {type} *){through};")
            else:
                parameters.append(Parameter(f"global {type} *restrict", name))
            parameters.append(Parameter("const int", f"{name}_offset"))
        return parameters, [use.pointer for use in passed], statements


@dataclass(kw_only=True)
class MovingParameters(Parameters):
    """For a kernel that runs a loop itself, and declares its operands anew for each `round`.

    It takes each storage once. Its steps read what others wrote, so no pointer is `restrict`.
    """

    extent: Callable[[str, Extent], str]
    _homes: dict[Storage, str] = field(default_factory=dict)
    _statements: list[str] = field(default_factory=list)

    def add(self, name: str, type: str, operand: Operand, through: str | None = None) -> None:
        super().add(name, type, operand)
        storage, itemsize, first, _ = self._uses[-1].pointer
        home = self._homes.setdefault(storage.home, f"storage{len(self._homes)}")
        moved = ""
        if window := storage.window:
            first += window.start // itemsize
            stride = self.extent(f"{name}_pace", window.stride // itemsize)
            moved = f" + {stride} * {'(round & 1)' if window.alternates else 'round'}"
        self._statements += [
            f"global {type} *{name} = (global {type} *)({home} + {home}_offset);",
            f"const int {name}_offset = {self.extent(f'{name}_first', first)}{moved};",
        ]

    def declare(self, cheap_buffers: float) -> tuple[list[Parameter], list[Pointer], list[str]]:
        parameters: list[Parameter] = []
        for storage, name in self._homes.items():
            type = "global uchar *" if storage.is_computed else "global const uchar *"
            parameters += Parameter(type, name), Parameter("const int", f"{name}_offset")
        return parameters, [Pointer(x, 1, 0) for x in self._homes], self._statements


def _can_be_bundled(pointer: Pointer) -> bool:
    storage = pointer.storage
    is_fixed = storage.content is not None and is_static(pointer.first_element)
    return is_fixed and not storage.is_image and storage.nbytes <= _LARGEST_BUNDLED


def _alias(use: _Use, space: str, address: str) -> str:
    type = f"{space} {use.type} *"
    return (
        f"{type}{use.name} = ({type})({address});\n"
        f"const int {use.name}_offset = {use.pointer.first_element};"
    )
