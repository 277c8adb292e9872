"""Tasks: a unit with the places of its operands, which is all that decides its kernels."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from clarinet.ir.expression import Call, Literal
from clarinet.ir.index_map import IndexMap
from clarinet.ir.primitives import Fused, Primitive
from clarinet.ir.types import INT64
from clarinet.kernels.codegen.emitter import Emitter, Launch
from clarinet.kernels.codegen.operands import Operand, Storage
from clarinet.kernels.fusion.units import Unit
from clarinet.kernels.lowering import emit_unit
from clarinet.kernels.targets.profile import Profile
from clarinet.runtime.tuning.spellings import OPERATIONS_IN_KEYS, as_in_keys
from clarinet.symbolic import is_static

Decisions: TypeAlias = Mapping[str, str]
"""The candidate for each question that is not left to the rules."""

_WIDEST_VECTOR = 16


class Variant(NamedTuple):
    """One way to compute a task."""

    decisions: Decisions
    launches: list[Launch]
    questions: dict[str, list[str]]
    """Those that came up on the way, with their candidates."""


@dataclass(frozen=True, eq=False)
class Task:
    unit: Unit
    inputs: Sequence[Operand]
    output: Operand
    profile: Profile

    def variant(self, decisions: Decisions) -> Variant:
        """Decisions that name no question or no candidate are dropped."""
        emitter = Emitter(self.profile, decisions=dict(decisions))
        emit_unit(emitter, self.unit, self.inputs, self.output)
        asked = emitter.questions
        heeded = {q: answer for q, answer in decisions.items() if answer in asked.get(q, ())}
        # Without the others, which could have swayed an earlier question of the same name.
        if heeded != decisions:
            return self.variant(heeded)
        return Variant(heeded, emitter.take(), asked)

    @property
    def storages(self) -> list[Storage]:
        """The output's comes first. An input may lie in it too."""
        return list(dict.fromkeys(x.storage for x in (self.output, *self.inputs)))

    @property
    def primitives(self) -> list[Primitive]:
        """Without their epilogues."""
        whole = (node.primitive for node in self.unit.nodes)
        return [x.producer if isinstance(x, Fused) else x for x in whole]

    @property
    def label(self) -> str:
        """For people, in the log and in the file."""
        operands = ", ".join(f"{x.dtype}{list(x.shape)}" for x in self.inputs[:2])
        return f"{self.kinds} of {operands}"

    @property
    def kinds(self) -> str:
        return "+".join(type(primitive).__name__ for primitive in self.primitives)

    @property
    def is_static(self) -> bool:
        operands = (*self.inputs, self.output)
        tensors = (x for node in self.unit.nodes for x in node.outputs)
        are_placed = all(x.index_map.is_static and is_static(x.storage.size) for x in operands)
        return are_placed and all(x.is_static for x in tensors)

    @cached_property
    def key(self) -> str:
        """Names the task in tuning files, whatever its nodes are called and its weights hold.

        Changing what goes into it orphans the results that users have stored.
        """
        return self.key_for(variable_extents=False)

    def key_for(self, *, variable_extents: bool) -> str:
        """Files may also have results for kernels that took their extents as arguments."""
        nodes = self.unit.nodes
        tensors = [*self.unit.inputs, *(node.outputs[0] for node in nodes)]
        computing, types = [], [x.dtype for x in (*self.inputs, self.output)]
        for node in nodes:
            primitive, widened = as_in_keys(node.primitive)
            sources = [tensors.index(tensor) for tensor in node.inputs]
            computing.append((primitive, node.precision, sources))
            for source in (sources[i] for i in widened if sources[i] < len(self.inputs)):
                types[source] = INT64
        memory = [
            (_layout(x.index_map), dtype, x.storage.size, x.storage.content is not None)
            for x, dtype in zip((*self.inputs, self.output), types, strict=True)
        ]
        text = json.dumps(_plain((computing, memory, variable_extents)))
        return hashlib.sha256(text.encode()).hexdigest()[:24]


def _layout(index_map: IndexMap) -> IndexMap:
    """An offset reaches a kernel as an argument, so only its alignment tells two apart."""
    if index_map.base is not None:
        return dataclasses.replace(index_map, base=_layout(index_map.base))
    alignment = math.gcd(index_map.offset, _WIDEST_VECTOR)
    return dataclasses.replace(index_map, offset=alignment % _WIDEST_VECTOR)


def _plain(value: object) -> object:
    """`value` as JSON that depends on no `repr`, and on no field that has its default."""
    if isinstance(value, int | float | str | None):
        return value
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Literal):  # A scale or a zero point is a weight like any other.
        return value.dtype.name
    if isinstance(value, Call) and value.operation in OPERATIONS_IN_KEYS:
        return _plain(dataclasses.replace(value, operation=OPERATIONS_IN_KEYS[value.operation]))
    if dataclasses.is_dataclass(value):
        fields = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        given = {field.name: _plain(x) for field, x in fields if not _is_default(x, field.default)}
        return [type(value).__name__, sorted(given.items())]
    return str(value)


def _is_default(value: object, default: object) -> bool:
    # Not `==` alone, by which NumPy's float64 equals None.
    return value is default or (not isinstance(value, np.dtype) and value == default)
