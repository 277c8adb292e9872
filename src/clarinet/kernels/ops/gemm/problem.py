"""Convolutions and matrix products, stated as the same implicit GEMM."""

import math
from dataclasses import dataclass, replace

from clarinet.ir.index_map import Span
from clarinet.ir.primitives import Convolution, MatMul, Pad, Window
from clarinet.ir.types import DType, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.movement.copies import padded_copy
from clarinet.kernels.ops.window.sliding import declare_window
from clarinet.kernels.targets.dot_products import DotProduct

_NO_WINDOW = Window((), (), (), ())


@dataclass(frozen=True)
class Gemm:
    """For each group, (rows, depth) times (depth, columns).

    The left matrix is never stored: a row is one position of `window` in `x`, and runs over the
    window's taps and their channels. A plain product has a window with no axes.
    """

    x: Operand
    """(groups, images, *spatial, channels)"""
    window: Window
    weights: Operand
    """(groups, depth, columns)"""
    result: Result
    """(groups, rows, columns)"""
    sum_type: DType | None
    fill: int = 0
    """What the window's padding holds."""
    dot_product: DotProduct | None = None
    """With this, each element of `x` and `weights` is a word that holds several."""

    @staticmethod
    def of_matmul(matmul: MatMul, a: Operand, b: Operand, result: Result) -> "Gemm":
        *batch, _, depth = a.shape
        columns = b.shape[-1]
        if all(map(b.index_map.is_broadcast, range(len(batch)))):  # One taller product will do.
            b = b.sliced([*[Span(1)] * len(batch), Span(depth), Span(columns)])
        groups = math.prod(b.shape[:-2])
        rows = math.prod(a.shape[:-1]) // groups
        return Gemm(
            a.reshaped(groups, rows, depth),
            _NO_WINDOW,
            b.reshaped(groups, depth, columns),
            result.reshaped(groups, rows, columns),
            matmul.sum_type,
        )

    @staticmethod
    def of_convolution(
        convolution: Convolution, x: Operand, weights: Operand, result: Result
    ) -> "Gemm":
        window, groups = convolution.window, convolution.groups
        rows, columns = math.prod(result.shape[:-1]), result.shape[-1] // groups
        if math.prod(window.size) == 1 and not window.is_padded:  # Its strides are just a view.
            steps = (1, *window.stride, 1)
            x = x.sliced(
                [Span(ceil_div(n, step), 0, step) for n, step in zip(x.shape, steps, strict=True)]
            )
            x, window = x.reshaped(rows, x.shape[-1]), _NO_WINDOW
        *pixels, channels = x.shape
        x = x.reshaped(*pixels, groups, channels // groups)
        return Gemm(
            x.transposed(len(pixels), *range(len(pixels)), len(pixels) + 1),
            window,
            weights.reshaped(groups, columns, math.prod(weights.shape[1:])).transposed(0, 2, 1),
            result.rearranged(lambda y: y.reshaped(rows, groups, columns).transposed(1, 0, 2)),
            convolution.sum_type,
            convolution.fill,
        )

    @property
    def groups(self) -> int:
        return self.result.shape[0]

    @property
    def rows(self) -> int:
        return self.result.shape[1]

    @property
    def columns(self) -> int:
        return self.result.shape[2]

    @property
    def depth(self) -> int:
        return self.weights.shape[1]

    @property
    def channels(self) -> int:
        return self.x.shape[-1]

    def is_fixed(self, emitter: Emitter) -> bool:
        """Whether the kernel may count on this depth and these columns. Attention's vary."""
        has_weights = bool(self.window.size) or self.weights.storage.content is not None
        return has_weights or not emitter.variable_extents

    def with_padded_input(self, emitter: Emitter, dtype: DType, more_channels: int = 0) -> "Gemm":
        """The same product on a copy of `x`, of `dtype`, that has the window's padding in it."""
        pad = Pad(((0, 0), (0, 0), *self.window.padding, (0, more_channels)), value=self.fill)
        copy = padded_copy(emitter, self.x, pad, dtype)
        unpadded = replace(self.window, padding=((0, 0),) * len(self.window.size))
        return replace(self, x=copy, window=unpadded)

    def declare(self, kernel: KernelBuilder) -> None:
        """Declare the extents that both schedules use."""
        spatial = self.x.shape[2:-1]
        kernel.extent("rows", self.rows)
        kernel.extent("columns", self.columns)
        kernel.extents("outputs", self.window.output_extents(spatial))
        declare_window(kernel, self.window, spatial)
        # Only a window's weights fix the depth; attention's varies with the sequence.
        if not self.window.size:
            kernel.extent("channels", self.channels)
