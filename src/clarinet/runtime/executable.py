"""An executable: a compiled model as plain data, for every shape that its guards admit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from clarinet.ir.types import Array, DType
from clarinet.symbolic import Formulas


class Formula(NamedTuple):
    """A number that depends on a run's sizes: the result at `index` of some `Formulas`."""

    index: int  # type: ignore[assignment]
    plus: int = 0


Number: TypeAlias = int | Formula


def evaluated(number: Number, results: Sequence[int]) -> int:
    return results[number.index] + number.plus if isinstance(number, Formula) else number


class Scratch(NamedTuple):
    """Memory in an arena, which others use before and after."""

    nbytes: Number


class External(NamedTuple):
    """One of a run's own buffers: the inputs, the outputs, then what segments hand over."""

    slot: int
    nbytes: Number


class Image(NamedTuple):
    """Its pixels have four channels."""

    height: int
    width: int
    dtype: DType


SMALL_WEIGHT_BYTES = 64 << 10
"""Weights up to this size share a buffer on a CPU."""


class Weight(NamedTuple):
    key: str
    nbytes: int
    image: Image | None = None
    """If it is one, and not a buffer."""


class Table(NamedTuple):
    """Numbers that kernels read from memory."""

    values: tuple[Number, ...]
    dtype: DType


class Flags(NamedTuple):
    """What kernels raise when they overflow half."""

    nbytes: int


Memory: TypeAlias = Scratch | External | Weight | Table | Flags


class Argument(NamedTuple):
    """A buffer and an offset into it, or only the offset if another argument has that buffer."""

    memory: int
    itemsize: int
    first_element: Number = 0
    is_offset_only: bool = False
    stride: Number = 0
    """In a loop's body, the elements by which it moves from one round to the next."""
    alternates: bool = False
    """Whether it moves back again after each odd round."""


class Cost(NamedTuple):
    """The least that a unit has to compute and to move, by the `Description`'s formulas."""

    unit: int
    """The launches of one unit have the same number, and share its cost."""
    operations: Number
    nbytes: Number


class KernelStep(NamedTuple):
    """A kernel that takes `arguments`, then `extents`. It is skipped if it has no work-items."""

    kernel: str
    work_items: Number
    group_size: int
    arguments: tuple[Argument, ...]
    extents: tuple[Number, ...] = ()
    node_names: tuple[str, ...] = ()
    cost: Cost | None = None
    takes_rounds: bool = False
    """Whether its last two extents are set to a loop's round, and to the round to stop before."""

    @property
    def memory(self) -> list[int]:
        return [argument.memory for argument in self.arguments]


class HostStep(NamedTuple):
    """Reads its inputs back, gives them and the run's sizes to `function`, and writes back.

    It is the one step that is not plain data.
    """

    function: Callable[[Sequence[Array], Sequence[int]], list[Array]]
    inputs: tuple[tuple[int, Number, DType], ...]
    """Each one's memory, and the number and the type of its elements."""
    outputs: tuple[int, ...]
    node_names: tuple[str, ...]
    reason: str

    @property
    def memory(self) -> list[int]:
        return [*(memory for memory, _, _ in self.inputs), *self.outputs]


class Loop(NamedTuple):
    """Runs `steps` up to `limit` times, and only while the boolean at `flag` holds."""

    steps: tuple["Step", ...]
    limit: Number | None
    flag: Argument | None
    is_one_launch: bool = False
    """Whether its one step runs many rounds, and tests the flag itself."""

    @property
    def memory(self) -> list[int]:
        flag = [self.flag.memory] if self.flag else []
        return [*flag, *(x for step in self.steps for x in step.memory)]


class LoopStep(NamedTuple):
    """Loops that do not depend on each other. One with a flag is alone."""

    loops: tuple[Loop, ...]
    is_serial: Number = 0
    """1 if each is better off on a core of its own than with all cores sharing each step."""

    @property
    def memory(self) -> list[int]:
        return [x for loop in self.loops for x in loop.memory]


Step: TypeAlias = KernelStep | HostStep | LoopStep


def all_steps(steps: Sequence[Step]) -> Iterator[Step]:
    """The steps of the loops' bodies follow their `LoopStep`."""
    for step in steps:
        yield step
        for loop in step.loops if isinstance(step, LoopStep) else ():
            yield from all_steps(loop.steps)


class Block(NamedTuple):
    """Steps, which name memory by its position here."""

    memory: tuple[Memory, ...]
    steps: tuple[Step, ...]

    def all_steps(self) -> Iterator[Step]:
        return all_steps(self.steps)

    def formulas(self) -> set[int]:
        """The indices of the results on which it depends."""
        return set(_formulas_in(self))


def _formulas_in(record: object) -> Iterator[int]:
    if isinstance(record, Formula):
        yield record.index
    elif isinstance(record, tuple) and not isinstance(record, Cost):  # Its formulas are others.
        for part in record:
            yield from _formulas_in(part)


class Read(NamedTuple):
    """The buffer in `slot` has further sizes. Those of floats are their bits."""

    slot: int
    length: int
    dtype: DType


class Segment(NamedTuple):
    """The work between two graph breaks, where a run has to read a value to go on."""

    known_sizes: int
    """How many sizes a run has by now."""
    formulas: Formulas
    """The guards on the newest of them, and the block's numbers."""
    block: Block
    read: Read | None


class Output(NamedTuple):
    shape: tuple[Number, ...]
    """By the last segment's formulas."""
    dtype: DType


class Alias(NamedTuple):
    """An output that takes over an input's memory. The numbers are by the last segment's formulas.

    A cache lies with `capacity` rows along `axis`. If a run may overwrite `rows` of them, its
    header and its undo log follow, at these bytes.
    """

    input: int
    output: int
    axis: int
    capacity: Number
    nbytes: Number
    header: Number = 0
    saved: Number = 0
    rows: Number = 0


class PersistentKernel(NamedTuple):
    """One kernel that runs the steps whose kernels are routines in its libraries."""

    kernel: str
    libraries: Mapping[str, tuple[str, ...]]
    """The routines of each. A GPU's megakernel is its own library."""
    workers: int
    slots: int
    """How many buffers it takes, besides its table and its counters."""
    counters_per_step: int
    group_size: int = 1
    """Of each worker."""


class Edge(NamedTuple):
    maker: int
    """A position among the graph's inputs and then its nodes."""
    dtype: DType
    shape: tuple[Number, ...]


class NodeOutline(NamedTuple):
    primitive: str
    names: tuple[str, ...]
    edges: tuple[Edge, ...]
    body: "GraphOutline | None"


class GraphOutline(NamedTuple):
    """An optimized graph without its constants."""

    inputs: int
    nodes: tuple[NodeOutline, ...]
    outputs: tuple[Edge | None, ...]


class Description(NamedTuple):
    """What only the tools need, with formulas of its own that no run has to evaluate."""

    formulas: Formulas
    graph: GraphOutline
    tuning_keys: tuple[str, ...]
    """Of the tuning results that have chosen its kernels."""


class Executable(NamedTuple):
    inputs: int
    outputs: tuple[Output, ...]
    setup: Block
    """What needs only the inputs' extents. It has the first segment's formulas."""
    segments: tuple[Segment, ...]
    sources: Mapping[str, str]
    """Of its kernels, by name. Each needs `prelude` before it."""
    prelude: str
    persistent: PersistentKernel | None
    overflow_flags: tuple[tuple[tuple[str, ...], int], ...]
    """The label of each node that may overflow half, and the position of its flag."""
    description: Description
    caches: tuple[Alias, ...] = ()
    """Kernels reach both the input and the output in the output's slot."""
    passed: tuple[Alias, ...] = ()
    """No kernel writes these outputs, which are their inputs as they are."""

    def blocks(self) -> list[tuple[int, Block]]:
        """Each with the number of the segment whose formulas it has."""
        return [(0, self.setup), *enumerate(segment.block for segment in self.segments)]

    def all_steps(self) -> Iterator[Step]:
        return (step for _, block in self.blocks() for step in block.all_steps())

    @property
    def weights(self) -> dict[str, Weight]:
        memory = (x for _, block in self.blocks() for x in block.memory)
        return {x.key: x for x in memory if isinstance(x, Weight)}

    @property
    def weight_sizes(self) -> dict[str, int]:
        return {key: x.nbytes for key, x in self.weights.items()}

    @property
    def launched(self) -> dict[str, str]:
        """The sources that have to be built. A routine's is part of its library's."""
        libraries = self.persistent.libraries.values() if self.persistent else ()
        routines = {name for library in libraries for name in library}
        return {name: source for name, source in self.sources.items() if name not in routines}


Weights: TypeAlias = Callable[[str], Array]
"""Gives the content of the weight with a key."""
