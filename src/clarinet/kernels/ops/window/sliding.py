"""What all kernels that slide a window declare."""

from clarinet.ir.primitives import Window
from clarinet.ir.types import Shape
from clarinet.kernels.codegen.builder import KernelBuilder


def declare_window(kernel: KernelBuilder, window: Window, spatial: Shape) -> None:
    """Declare the extents that the macros in sliding.cl use."""
    kernel.extents("extent", spatial)
    kernel.extents("before", [before for before, _ in window.padding])


def pixel_axes(shape: Shape, tile: int = 1) -> list[tuple[str, int, int]]:
    """The axes of a grid with a point for `tile` neighbouring outputs."""
    images, *extents, _ = shape
    steps = [*[1] * (len(extents) - 1), tile]
    return [("image", images, 1), *((f"o{i}", n, steps[i]) for i, n in enumerate(extents))]
