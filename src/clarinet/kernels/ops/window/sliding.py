"""What all kernels that slide a window declare."""

from typing import NamedTuple

from clarinet.ir.primitives import Window
from clarinet.ir.types import Shape
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.symbolic import Extent, surely_equal


class Sliding(NamedTuple):
    """A window as templates see it, with a variable's name for whatever is symbolic."""

    size: tuple[int | str, ...]
    stride: tuple[int | str, ...]
    dilation: tuple[int | str, ...]
    padded: tuple[bool, ...]
    """For each axis, whether it may be."""


def declare_window(kernel: KernelBuilder, window: Window, spatial: Shape) -> Sliding:
    """Declare the extents that the macros in sliding.cl use, and return their `window`."""
    kernel.extents("extent", spatial)
    kernel.extents("before", [before for before, _ in window.padding])

    def printed(name: str, extents: Shape) -> tuple[int | str, ...]:
        return tuple(kernel.number(f"window_{name}{i}", n) for i, n in enumerate(extents))

    return Sliding(
        printed("size", window.size),
        printed("stride", window.stride),
        printed("dilation", window.dilation),
        tuple(not surely_equal(sides, (0, 0)) for sides in window.padding),
    )


def pixel_axes(shape: Shape, tile: int = 1) -> list[tuple[str, Extent, int]]:
    """The axes of a grid with a point for `tile` neighbouring outputs."""
    images, *extents, _ = shape
    steps = [*[1] * (len(extents) - 1), tile]
    return [("image", images, 1), *((f"o{i}", n, steps[i]) for i, n in enumerate(extents))]
