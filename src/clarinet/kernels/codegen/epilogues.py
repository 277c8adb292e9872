"""Fused maps: a template hands over a value, and gets the source that finishes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from clarinet.ir.expression import Expression
from clarinet.ir.types import UINT8
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.accessors import Accessor

# Beside a longer epilogue, a test for each operand takes no time.
_MOST_TERMS_WRITTEN_TWICE = 24


@dataclass(frozen=True)
class Epilogue:
    """The maps that were fused into a kernel, and their further operands."""

    expression: Expression
    operands: tuple[Accessor, ...]
    width: int
    table: Accessor | None = None
    """What the expression fetches from, if it does."""
    shares_fetches: bool = False
    """Whether fetches from one start share their addresses, and those of bytes a whole word."""
    loaded: tuple[tuple[str, str], ...] = ()
    """Each operand's variable and its load, if they are loaded ahead."""
    literals: tuple[tuple[int, str], ...] = ()
    """The places of those terms that the kernel has as variables, and their names."""
    is_short: bool = False
    """Whether to repeat it for each vector of a tile."""

    @property
    def whole(self) -> "Epilogue":
        """The same, for vectors that are known not to reach past the end of their row."""
        return replace(self, operands=tuple(x.whole for x in self.operands))

    @property
    def scalars(self) -> "Epilogue":
        """The same, an element at a time."""
        return replace(self, operands=tuple(x.scalars for x in self.operands), width=1)

    def ahead(self, label: int, *coordinates: str) -> "Epilogue":
        """The same, with operands from variables that `loads` declares, to hide their latency."""
        return replace(
            self, loaded=tuple((f"{x.name}_{label}", x.load(*coordinates)) for x in self.operands)
        )

    @property
    def loads(self) -> str:
        pairs = zip(self.operands, self.loaded, strict=True)
        return "\n".join(f"const {x.type} {name} = {load};" for x, (name, load) in pairs)

    def apply(self, value: str | None, *coordinates: str, then: str) -> str:
        """A block that computes `result` from `value`, and ends with the statements `then`."""
        arguments = [value] if value else []
        variables = [name for name, _ in self.loaded]
        arguments += variables or [operand.load(*coordinates) for operand in self.operands]
        return self.on(arguments, then=then)

    def on(self, arguments: Sequence[str], *, then: str) -> str:
        """The same for all of its arguments, wherever they come from."""
        lines = printing.statements(
            self.expression, arguments, self.width, self._fetch, dict(self.literals)
        )
        # Each operation rounds by itself, so that an integer made from floats is the same anywhere.
        exact = [] if self.expression.is_approximate else ["#pragma OPENCL FP_CONTRACT OFF"]
        return "\n".join(["{", *exact, *lines, then, "}"])

    def _fetch(self, start: str, offset: str | None = None, step: str | None = None) -> str:
        assert self.table is not None
        table, width = self.table, self.width
        type, lanes = printing.register_type(table.dtype, width), range(width)
        if not (offset and self.shares_fetches):
            places = f"({start} + {offset} + {step})" if offset else start
            return printing.joined(
                type, [table.load(printing.lane(places, i, width)) for i in lanes]
            )
        origin = table.pointer(printing.lane(offset, 0, width))
        if table.dtype != UINT8:
            steps = (printing.lane(f"({start} + {step})", i, width) for i in lanes)
            return printing.joined(type, [table.read(f"{origin} + (uint){x}") for x in steps])
        words = printing.gathered_words(origin, start, width)
        return f"convert_{type}({words} >> as_{printing.vector('uint', width)}({step} * 8))"


@dataclass(frozen=True)
class Output:
    """Finishes a kernel's values: the fused epilogue, then the store."""

    destination: Accessor
    epilogue: Epilogue
    _tests_once: bool = False
    """Whether one test for the end of the row should stand for those of all the operands."""

    @property
    def width(self) -> int:
        return self.destination.width

    @property
    def is_short(self) -> bool:
        return self.epilogue.is_short

    @property
    def whole(self) -> "Output":
        """The same, for vectors that are known not to reach past the end of their row."""
        return Output(self.destination.whole, self.epilogue.whole)

    def ahead(self, label: int, *coordinates: str) -> "Output":
        return replace(self, epilogue=self.epilogue.ahead(label, *coordinates))

    @property
    def loads(self) -> str:
        return self.epilogue.loads

    def prefetch(self, *coordinates: str) -> str:
        """What `store` would write and read there, but for what is the same in every row."""
        in_first_row = *coordinates[:-2], "0", coordinates[-1]
        return "\n".join(
            f"__builtin_prefetch({x.pointer(*coordinates)});"
            for x in (self.destination, *self.epilogue.operands)
            if x.pointer(*coordinates) != x.pointer(*in_first_row)
        )

    def store(self, value: str | None, *coordinates: str) -> str:
        if self._tests_once and len(self.epilogue.expression.terms) <= _MOST_TERMS_WRITTEN_TWICE:
            whole = self.whole.store(value, *coordinates)
            ragged = Output(self.destination, self.epilogue).store(value, *coordinates)
            return f"if ({self.destination.is_whole_at(coordinates)})\n{whole}\nelse\n{ragged}"
        stores = "\n".join(self.destination.store("result", *coordinates))
        return self.epilogue.apply(value, *coordinates, then=stores)
