"""The emitter: it collects a graph's launches, and is where a tuner steps in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from clarinet.ir.types import Precision
from clarinet.kernels.codegen.layout import FLOATS_IN_A_LINE
from clarinet.kernels.codegen.merging import Variant
from clarinet.kernels.codegen.operands import Storage
from clarinet.kernels.codegen.overflow import OverflowFlags
from clarinet.kernels.codegen.parameters import Pointer
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, is_multiple, is_static

T = TypeVar("T")


@dataclass(frozen=True)
class Launch:
    """A kernel that takes each of `memory`, mostly as a buffer and an offset, then `extents`."""

    name: str
    """The template's name and a digest of the source, so that equal kernels are built once."""
    source: str
    work_items: Extent
    """If that comes to zero, it is not launched."""
    group_size: int
    memory: tuple[Pointer, ...]
    extents: tuple[Extent, ...]
    node_names: tuple[str, ...]
    routine: str | None = None
    """Its body as a function of a work-item's number, if it is to run in a persistent kernel."""
    registers: int = 0
    """About how many a work-item needs, if that may be more than 128."""
    uses_tensor_cores: bool = False
    variant: Variant | None = None
    """What its routine is made of, if that may be merged with similar ones."""
    layer: int = 0
    """Its emitter's."""

    @property
    def storages(self) -> list[Storage]:
        return [pointer.storage for pointer in self.memory]


@dataclass
class Emitter:
    """Collects the launches for a graph."""

    profile: Profile
    precision: Precision = "fp32"
    """That of the unit which is being emitted."""
    overflow_flags: OverflowFlags = field(default_factory=OverflowFlags)
    """Which flags that unit raises when it overflows half."""
    launches: list[Launch] = field(default_factory=list)
    decisions: dict[str, str] = field(default_factory=dict)
    """For the unit that is being emitted, the candidate that a tuner has picked for a question."""
    questions: dict[str, list[str]] = field(default_factory=dict)
    """What `choose` has been asked, with the candidates, for a tuner to read and to clear."""
    layer: int = 0
    """The first of the unit's nodes that these launches are for. Each has questions of its own."""

    def choose(self, question: str, candidates: Sequence[T]) -> T:
        """One of `candidates`, which all compute the same: the first, unless a tuner knows better.

        The most promising come first. A candidate's `str` names it in tuning files.
        """
        question = f"layer {self.layer}: {question}" if self.layer else question
        by_name = {str(candidate): candidate for candidate in candidates}
        self.questions[question] = list(by_name)
        return by_name.get(self.decisions.get(question, ""), candidates[0])

    def at(self, precision: Precision, overflow_flags: OverflowFlags | None = None) -> "Emitter":
        """One that adds to the same launches, for a unit of this precision."""
        is_same = precision == self.precision and overflow_flags is None
        return (
            self
            if is_same
            else replace(
                self, precision=precision, overflow_flags=overflow_flags or self.overflow_flags
            )
        )

    def for_layer(self, layer: int) -> "Emitter":
        return replace(self, layer=layer)

    def take(self) -> list[Launch]:
        """The launches since the last call."""
        taken, self.launches = self.launches, []
        return taken

    def vector_width(self, extent: Extent) -> int:
        """The width of vector in which to go along an axis."""
        if not is_static(extent):
            return self.profile.vector_width
        return min(self.profile.vector_width, 1 << max(extent - 1, 0).bit_length())

    def line_width(self, channels: Extent) -> int:
        """The same for channels whose pixels lie far apart, where a CPU wants whole cache lines."""
        is_whole = self.profile.runs_items_in_turn and is_multiple(channels, FLOATS_IN_A_LINE)
        return FLOATS_IN_A_LINE if is_whole else self.vector_width(channels)
