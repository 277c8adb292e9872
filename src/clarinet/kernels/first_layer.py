"""A map and the convolution of a few channels after it, as at the start of a network on images.

Tensor cores need such an input copied, to fill its channels up. That copy may as well be the map.
"""

from dataclasses import replace

from clarinet.ir.node import Node
from clarinet.ir.primitives import Convolution, Map, Pad, View, producer_of
from clarinet.ir.types import TensorType
from clarinet.kernels import gemm
from clarinet.kernels.builder import Emitter
from clarinet.kernels.movement import emit_padded_map, padded_copy
from clarinet.kernels.operands import Operand
from clarinet.kernels.profile import Profile
from clarinet.kernels.units import Part

_CHANNELS = 4


def fits(profile: Profile, *nodes: Node) -> bool:
    first, *between, last = nodes
    convolution, x = producer_of(last.primitive), last.inputs[0]
    return (
        profile.has_tensor_cores
        and isinstance(first.primitive, Map)
        and all(isinstance(node.primitive, View) for node in between)
        and isinstance(convolution, Convolution)
        and convolution.groups == 1
        and x.shape[-1] < _CHANNELS
        and x.dtype.itemsize < 4
    )


def try_to_emit(emitter: Emitter, first: Part, second: Part) -> bool:
    convolution, (x, weights) = second.primitive, second.inputs
    window, gained = convolution.window, (0, _CHANNELS - x.shape[-1])
    pad = Pad(((0, 0), *window.padding, gained), value=convolution.fill)
    (padded,) = pad.infer([TensorType(x.shape, x.dtype)])
    copy = Operand.fresh(padded.shape, x.dtype)
    emit_padded_map(emitter, pad, first.result.rearranged(lambda y: y.through(x.index_map)), copy)

    filled = Pad((*[(0, 0)] * (len(weights.shape) - 1), gained))
    unpadded = replace(convolution, window=replace(window, padding=((0, 0),) * len(window.size)))
    operands = [copy, padded_copy(emitter, weights, filled, weights.dtype)]
    gemm.emit_convolution(emitter, unpadded, operands, second.result)
    return True
