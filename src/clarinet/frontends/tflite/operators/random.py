"""Random bits from a counter, by the generators of Salmon et al., "Parallel random numbers"."""

import math
from typing import Annotated

import numpy as np
import tflite

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.tflite.operands import Operand
from clarinet.frontends.tflite.registry import Call, operator
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import ceil_div

_WORD, _PAIR = np.dtype(np.uint32), np.dtype(np.uint64)
_THREEFRY_PARITY, _THREEFRY_ROTATIONS = 0x1BD11BDA, ((13, 15, 26, 6), (17, 29, 16, 24))
_PHILOX_MULTIPLIERS, _PHILOX_KEY_STEPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)


def _words(x: Tensor) -> list[Tensor]:
    """The low and the high half of 64 bits."""
    return [x.astype(_WORD), (x >> 32).astype(_WORD)]


def _threefry(key: Tensor, counter: Tensor) -> list[Tensor]:
    """Threefry-2x32 with 20 rounds."""
    keys = _words(key)
    keys.append(keys[0] ^ keys[1] ^ _THREEFRY_PARITY)
    a, b = _words(counter)
    a, b = a + keys[0], b + keys[1]
    for group in range(1, 6):
        for turn in _THREEFRY_ROTATIONS[(group - 1) % 2]:
            a = a + b
            b = (b << turn | b >> 32 - turn) ^ a
        a, b = a + keys[group % 3], b + keys[(group + 1) % 3] + group
    return [a, b]


def _philox(key: Tensor, counter: Tensor, upper_counter: Tensor) -> list[Tensor]:
    """Philox-4x32 with 10 rounds."""
    keys, words = _words(key), [*_words(counter), *_words(upper_counter)]
    for _ in range(10):
        (low, high), (other_low, other_high) = (
            _words(x.astype(_PAIR) * factor)
            for x, factor in zip(words[::2], _PHILOX_MULTIPLIERS, strict=True)
        )
        words = [other_high ^ words[1] ^ keys[0], other_low, high ^ words[3] ^ keys[1], low]
        keys = [x + step for x, step in zip(keys, _PHILOX_KEY_STEPS, strict=True)]
    return words


@operator("STABLEHLO_RNG_BIT_GENERATOR")
def random_bits(
    state: Annotated[Tensor, Operand("u", rank=1)], *, call: Call, algorithm: int = 0
) -> tuple[Tensor, Tensor]:
    """The state is a key and a counter. Gives the next state, and bits in the declared shape."""
    out, is_threefry = call.outputs[1], algorithm == tflite.RngAlgorithm.THREEFRY
    if algorithm not in range(3):
        raise ModelError(f"there is no generator with the number {algorithm}")
    if state.dtype != _PAIR or len(state) not in ((2,) if is_threefry else (2, 3)):
        raise ModelError(f"{state} cannot be the state of this generator")
    if out.dtype.kind not in "iu" or out.dtype.itemsize < _WORD.itemsize:
        raise ModelError(f"it makes integers of 32 or 64 bits, not {out.dtype}")

    size, words_each = math.prod(out.shape), out.dtype.itemsize // _WORD.itemsize
    draws = ceil_div(size * words_each, 2 if is_threefry else 4)
    key, counter = state[0], state[1] + as_tensor(limits.counting(draws, _PAIR))
    # Philox's counter has an upper half, for which a short state gives the key again.
    words = _threefry(key, counter) if is_threefry else _philox(key, counter, state[2 % len(state)])
    if words_each == 2:
        pairs = zip(words[::2], words[1::2], strict=True)
        words = [low.astype(_PAIR) | high.astype(_PAIR) << 32 for low, high in pairs]
    bits = nn.flatten(nn.stack(words, -1))[:size].reshape(out.shape).astype(out.dtype)
    return state + as_tensor([0, draws, 0][: len(state)], _PAIR), bits
