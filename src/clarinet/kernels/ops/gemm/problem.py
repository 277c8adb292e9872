"""Convolutions and matrix products, stated as the same implicit GEMM."""

import math
from dataclasses import dataclass, replace

from clarinet.ir.index_map import IndexMap, Span
from clarinet.ir.primitives import Convolution, MatMul, Pad, Window
from clarinet.ir.types import DType, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.epilogues import Epilogue
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.gemm.packed.matrix import PackedMatrix
from clarinet.kernels.ops.movement.copies import padded_copy
from clarinet.kernels.ops.window.sliding import Sliding, declare_window
from clarinet.kernels.targets.dot_products import DotProduct
from clarinet.symbolic import Extent, is_static, surely_equal, typical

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
    offsets: Operand | None = None
    """(groups, columns): what each of a column's weights has been lowered by, to fit in a byte."""
    packed: PackedMatrix | None = None
    """With this, `weights` is never stored, and gives only their shape and their type."""
    prologue: Result | None = None
    """What to apply to `x` as it is loaded. There is then no window."""

    @staticmethod
    def of_layer(product: Convolution | MatMul, inputs: list[Operand], result: Result) -> "Gemm":
        x, weights = inputs
        if isinstance(product, MatMul):
            return Gemm.of_matmul(product, x, weights, result)
        return Gemm.of_convolution(product, x, weights, result)

    @staticmethod
    def of_matmul(matmul: MatMul, a: Operand, b: Operand, result: Result) -> "Gemm":
        *batch, rows, depth = a.shape
        columns = b.shape[-1]
        if all(map(b.index_map.is_broadcast, range(len(batch)))):  # One taller product will do.
            b = b.sliced([*[Span(1)] * len(batch), Span(depth), Span(columns)])
            rows *= math.prod(batch)
        groups = math.prod(b.shape[:-2])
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
        if surely_equal(math.prod(window.size), 1) and not window.is_padded:
            # Its strides are just a view.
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
    def groups(self) -> Extent:
        return self.result.shape[0]

    @property
    def rows(self) -> Extent:
        return self.result.shape[1]

    @property
    def columns(self) -> Extent:
        return self.result.shape[2]

    @property
    def depth(self) -> Extent:
        return self.weights.shape[1]

    @property
    def channels(self) -> Extent:
        return self.x.shape[-1]

    @property
    def typical_sizes(self) -> tuple[int, ...]:
        """The groups, rows, columns and depth, for a cost model."""
        return tuple(map(typical, (self.groups, self.rows, self.columns, self.depth)))

    def with_padded_input(
        self, emitter: Emitter, dtype: DType, more_channels: Extent = 0
    ) -> "Gemm":
        """The same product on a copy of `x`, of `dtype`, that has the window's padding in it."""
        pad = Pad(((0, 0), (0, 0), *self.window.padding, (0, more_channels)), value=self.fill)
        copy = padded_copy(emitter, self.x, pad, dtype)
        unpadded = replace(self.window, padding=((0, 0),) * len(self.window.size))
        return replace(self, x=copy, window=unpadded)

    def with_joined_taps(self) -> "Gemm":
        """The taps along the window's last axis as further channels, where they lie side by side.

        `x` is dense, and holds its padding.
        """
        window, (*outer, _, channels) = self.window, self.x.shape
        if not is_static(window.size[-1]) or not surely_equal(window.dilation[-1], 1):
            return self
        outputs = window.output_extents(self.x.shape[2:-1])[-1]
        strides = (*map(self.x.stride, range(len(outer))), window.stride[-1] * channels, 1)
        overlapping = IndexMap.strided((*outer, outputs, window.size[-1] * channels), strides)
        joined = replace(window, size=(*window.size[:-1], 1), stride=(*window.stride[:-1], 1))
        return replace(self, x=replace(self.x, index_map=overlapping), window=joined)

    def split_into(self, parts: Operand) -> "Gemm":
        """Split-K, as further groups: each of `parts` sums a share of the channels."""
        splits, (*pixels, _) = parts.shape[0], self.x.shape
        groups, share = splits * self.groups, self.channels // splits

        def split(x: Operand) -> Operand:
            x = x.reshaped(*pixels, splits, share)
            x = x.transposed(len(pixels), *range(len(pixels)), len(pixels) + 1)
            return x.reshaped(groups, *pixels[1:], share)

        taps = math.prod(self.window.size)
        weights = self.weights.reshaped(self.groups, taps, splits, share, self.columns)
        each = IndexMap.dense((self.groups, self.columns))
        repeated = each.broadcast((splits, *each.shape)).reshaped((groups, self.columns))
        return replace(
            self,
            offsets=self.offsets and self.offsets.through(repeated),
            x=split(self.x),
            prologue=self.prologue and self.prologue.rearranged(split),
            weights=weights.transposed(2, 0, 1, 3, 4).reshaped(groups, taps * share, self.columns),
            result=Result.plain(parts).reshaped(groups, self.rows, self.columns),
        )

    def declare_offsets(self, kernel: KernelBuilder, width: int) -> bool:
        """For `weight_offsets.cl`. Returns whether there are any."""
        return bool(self.offsets and kernel.input("offsets", self.offsets, width))

    def declare_prologue(self, kernel: KernelBuilder, width: int) -> Epilogue | None:
        return kernel.epilogue("prior", self.prologue, width) if self.prologue else None

    def declare(self, kernel: KernelBuilder) -> tuple[Sliding, int | str]:
        """Declare the extents that all schedules use. Returns their `window` and `channels`."""
        spatial = self.x.shape[2:-1]
        kernel.extent("rows", self.rows)
        kernel.extent("columns", self.columns)
        kernel.extents("outputs", self.window.output_extents(spatial))
        window = declare_window(kernel, self.window, spatial)
        declare = kernel.number if self.window.size else kernel.extent
        return window, declare("channels", self.channels)
