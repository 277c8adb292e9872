"""A map and the convolution of a few channels after it, as at the start of a network on images.

Tensor cores need such an input copied, to fill its channels up. That copy may as well be the map.
"""

from dataclasses import replace

from clarinet.ir.primitives import Pad
from clarinet.ir.types import TensorType
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.convolution.dispatch import emit_convolution
from clarinet.kernels.ops.movement.copies import padded_copy
from clarinet.kernels.ops.movement.pad import emit_padded_map
from clarinet.kernels.ops.part import Part

PADDED_CHANNELS = 4


def try_first_layer(emitter: Emitter, first: Part, second: Part) -> bool:
    convolution, (x, weights) = second.primitive, second.inputs
    window, gained = convolution.window, (0, PADDED_CHANNELS - x.shape[-1])
    pad = Pad(((0, 0), *window.padding, gained), value=convolution.fill)
    (padded,) = pad.infer([TensorType(x.shape, x.dtype)])
    copy = Operand.fresh(padded.shape, x.dtype)
    emit_padded_map(emitter, pad, first.result.rearranged(lambda y: y.through(x.index_map)), copy)

    filled = Pad((*[(0, 0)] * (len(weights.shape) - 1), gained))
    unpadded = replace(convolution, window=replace(window, padding=((0, 0),) * len(window.size)))
    operands = [copy, padded_copy(emitter, weights, filled, weights.dtype)]
    emit_convolution(emitter, unpadded, operands, second.result)
    return True
