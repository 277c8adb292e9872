"""Layers written out from their definitions, in float64 and channels first."""

import math

import numpy as np


def laid_out(x, layout):
    return x if layout == "channels_first" else x.transpose(0, *range(2, x.ndim), 1)


def round_away(x):
    return np.sign(x) * np.floor(np.abs(x) + 0.5)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def windows(x, size, stride, padding, dilation):
    """The extents of the output, and what each of its positions sees: (batch, channels, *size)."""
    x = np.pad(x, (*[(0, 0)] * 2, *padding))
    spans = [(n - 1) * gap + 1 for n, gap in zip(size, dilation, strict=True)]
    extents = tuple((np.subtract(x.shape[2:], spans) // stride + 1).tolist())
    seen = {}
    for place in np.ndindex(extents):
        starts = np.multiply(place, stride)
        seen[place] = x[:, :, *map(slice, starts, starts + spans, dilation)]
    return extents, seen


def conv(x, w, bias, stride=(1, 1), padding=((0, 0), (0, 0)), dilation=(1, 1), groups=1):
    extents, seen = windows(x, w.shape[2:], stride, padding, dilation)
    result, depth = np.zeros((len(x), len(w), *extents)), w.shape[1]
    for place, patch in seen.items():
        for f in range(len(w)):
            first = f // (len(w) // groups) * depth
            products = patch[:, first : first + depth] * w[f]
            result[:, f, *place] = products.reshape(len(x), -1).sum(1) + bias[f]
    return result


def conv_transpose(x, w, bias, stride, padding, extra):
    """Each pixel stamps the OIHW weights onto the result."""
    (height, width), size = x.shape[2:], w.shape[2:]
    whole = np.multiply((height - 1, width - 1), stride) + size + extra
    result = np.zeros((len(x), len(w), *whole)) + bias[:, None, None]
    for i, j in np.ndindex(height, width):
        top, left = i * stride[0], j * stride[1]
        stamp = np.einsum("nc,fchw->nfhw", x[:, :, i, j], w)
        result[:, :, top : top + size[0], left : left + size[1]] += stamp
    return result[:, :, *(slice(a, n - b) for (a, b), n in zip(padding, whole, strict=True))]


def pool(kind, x, size, stride, padding, ceiling=False, ignore_value=False):
    axes = list(zip(x.shape[2:], size, stride, padding, strict=True))
    extents = []
    for n, window, step, (before, after) in axes:
        count = (math.ceil if ceiling else math.floor)((n + before + after - window) / step) + 1
        extents.append(count - ((count - 1) * step >= n + before))
    result = np.zeros((*x.shape[:2], *extents))
    for place in np.ndindex(*extents):
        inside, cells = [], 1
        for i, (n, window, step, (before, after)) in zip(place, axes, strict=True):
            start = i * step - before
            end = min(start + window, n + after)
            inside.append(slice(max(start, 0), max(end, 0)))
            cells *= end - start
        values = x[:, :, *inside].reshape(*x.shape[:2], -1)
        if values.size:
            divisor = cells if ignore_value else values.shape[-1]
            result[:, :, *place] = {
                "max_pool": values.max(-1),
                "avg_pool": values.sum(-1) / divisor,
                "l2_pool": np.sqrt((values**2).sum(-1) / divisor),
            }[kind]
    return result


def resize(x, size, *, nearest, align_corners=False, half_pixel=False):
    for axis, new in enumerate(size, start=2):
        old, lines = x.shape[axis], []
        scale = (old - 1) / (new - 1) if align_corners and new > 1 else old / new
        for i in range(new):
            source = (i + 0.5) * scale - (0 if nearest else 0.5) if half_pixel else i * scale
            low = math.floor(source + 0.5 * (nearest and align_corners))
            share = 0 if nearest else source - low
            near, far = (x.take(min(max(k, 0), old - 1), axis) for k in (low, low + 1))
            lines.append(near * (1 - share) + far * share)
        x = np.stack(lines, axis)
    return x


def local_response_norm(x, size, axes, alpha, beta, k):
    """`alpha` scales the sum of squares."""
    sums = np.zeros_like(x)
    for place in np.ndindex(x.shape):
        around = [
            slice(max(i - size // 2, 0), i + size // 2 + 1) if axis in axes else i
            for axis, i in enumerate(place)
        ]
        sums[place] = (x[*around] ** 2).sum()
    return x / (k + alpha * sums) ** beta


def lstm_step(x, hidden, cell, weights, activation, cell_clip, projection_clip):
    """`weights` has the call's arguments by name, and each list ends with the output gate."""

    def gate(position, peephole_position=None, looks_at=None):
        total = x @ weights["w"][position].T + hidden @ weights["r"][position].T
        if weights["peephole"] and peephole_position:
            total = total + weights["peephole"][peephole_position] * looks_at
        if weights["norm"]:
            centered = total - total.mean(-1, keepdims=True)
            total = centered / np.sqrt(total.var(-1, keepdims=True) + 1e-8)
            total = total * weights["norm"][position]
        return total + weights["bias"][position]

    keep = sigmoid(gate(-3, -2, cell))
    admit = sigmoid(gate(-4, -3, cell)) if len(weights["w"]) == 4 else 1 - keep
    cell = keep * cell + admit * activation(gate(-2))
    cell = cell.clip(-cell_clip, cell_clip) if cell_clip else cell
    output = sigmoid(gate(-1, -1, cell)) * activation(cell)
    if weights["projection"] is not None:
        output = output @ weights["projection"].T
        if weights["projection_bias"] is not None:
            output = output + weights["projection_bias"]
        output = output.clip(-projection_clip, projection_clip) if projection_clip else output
    return output, cell
