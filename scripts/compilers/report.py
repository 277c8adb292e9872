"""Compiles networks for each target, prints a table, and fails if it is worse than the baseline."""

import argparse
import functools
import json
import statistics
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import networks
import numpy as np
from measure import COMPILERS, measure

from clarinet import nn, tools, vision
from clarinet.kernels.codegen.emitter import Emitter

BASELINE = Path(__file__).with_name("baseline.json")


def packed_layers():
    """An embedding, a gated unit and a head on 4-bit weights, for a prompt and for one token."""
    random = np.random.default_rng(0)
    table, gate, up = (nn.quantize_weights(random.normal(size=(1024, 1024))) for _ in range(3))

    def scores(x):
        return nn.linear(nn.silu(nn.linear(x, gate)) * nn.linear(x, up), table)

    def layers(tokens):
        x = nn.take(table, tokens)
        return scores(x), scores(x[:1]), scores(x[:3])

    return layers


def selections():
    """Each algorithm for sorting, selecting, scattering and suppressing."""

    def layers(x, places):
        return (
            nn.sort(x),
            *nn.top_k(x, 100),
            nn.scatter_nd(x, places, x),
            nn.scatter_nd(x, places, x, reduction="add"),
            *vision.nms(x.reshape(-1, 4), x[::4]),
        )

    return layers


def conv(x, filters, size=1, groups=1, stride=1):
    weights = np.random.default_rng(0).normal(size=(filters, x.shape[1] // groups, size, size))
    return nn.conv(x, weights.astype("f4"), stride=stride, padding=size // 2, groups=groups)


def inverted_residuals():
    """Early blocks of a MobileNetV2, each of which may be one kernel."""

    def block(x, filters, stride):
        channels = 6 * x.shape[1]
        expanded = nn.clip(conv(x, channels), 0, 6)
        return conv(nn.clip(conv(expanded, channels, 3, channels, stride), 0, 6), filters)

    def layers(x):
        x = block(conv(x, 16), 24, 2)
        return conv(block(block(block(x, 24, 1) + x, 32, 2), 64, 2), 8)

    return layers


def excited_blocks():
    """A MobileNetV3's, with squeeze-and-excite after windows of both sizes."""

    def block(x, channels, size):
        y = nn.hard_swish(conv(nn.hard_swish(conv(x, channels)), channels, size, channels))
        hidden = nn.relu(conv(nn.mean(y, (2, 3), keepdims=True), channels // 4))
        return conv(y * nn.sigmoid(conv(hidden, channels)), 16)

    def layers(x):
        return block(block(conv(x, 16), 48, 3), 88, 5)

    return layers


def norms():
    """Residual layers and their norms, for a few tokens."""
    random = np.random.default_rng(0)

    def layers(x):
        for width in (384, 768):
            x = nn.linear(x, random.normal(size=(width, x.shape[1])).astype("f4"))
            y = x + nn.linear(x, random.normal(size=(width, width)).astype("f4"))
            x = nn.layer_norm(y, *random.normal(size=(2, width)).astype("f4"))
        return x

    return layers


FEEDS = {
    excited_blocks: {"x": np.zeros((1, 3, 28, 28), np.float32)},
    inverted_residuals: {"x": np.zeros((1, 3, 112, 112), np.float32)},
    norms: {"x": np.zeros((8, 256), np.float32)},
    packed_layers: {"tokens": np.zeros(128, np.int32)},
    selections: {"x": np.zeros(30_000, np.float32), "places": np.zeros((30_000, 1), np.int32)},
}
SEEDED = {
    "layers-fp32": (networks.typical_layers, "fp32"),
    "layers-fp16": (networks.typical_layers, "fp16"),
    "layers-int8": (functools.partial(networks.typical_layers, quantized=True), "fp32"),
    "attention-fp32": (networks.attention_layers, "fp32"),
    "attention-fp16": (networks.attention_layers, "fp16"),
    "packed-fp32": (packed_layers, "fp32"),
    "packed-fp16": (packed_layers, "fp16"),
    "selections": (selections, "fp32"),
    "blocks-fp32": (inverted_residuals, "fp32"),
    "blocks-fp16": (inverted_residuals, "fp16"),
    "excited-fp32": (excited_blocks, "fp32"),
    "excited-fp16": (excited_blocks, "fp16"),
    "norms-fp32": (norms, "fp32"),
    "norms-fp16": (norms, "fp16"),
    "resnet50-fp32": (networks.resnet50, "fp32"),
    "resnet50-fp16": (networks.resnet50, "fp16"),
    "mobilenet_v2-fp32": (networks.mobilenet_v2, "fp32"),
}
# The compilers move with Debian's sid, and each version schedules a little differently.
SHARE_SLACK = 2
# Convolutions, products and elementwise kernels, which should never need private memory.
IN_REGISTERS = (
    *("gemm", "gemv", "depthwise", "separable", "winograd"),
    *("expansion", "inverted", "map", "flash"),
)
ROW = "{:12}{:11}{:30}{:>8}{:>6}{:>9}{:>7}  {}"


def cases(models, precision, wanted):
    """Each one's name, model, inputs and precision. An inputs.npz beside a model is its feed."""
    for name, (network, its_precision) in SEEDED.items():
        if wanted(name):
            yield name, network(), FEEDS.get(network), its_precision
    for path in sorted(models.rglob("*")) if models else ():
        name = path.relative_to(models).with_suffix("").as_posix().removesuffix("/model")
        if path.suffix in (".onnx", ".tflite") and wanted(name):
            inputs = path.with_name("inputs.npz")
            yield name, path, dict(np.load(inputs)) if inputs.exists() else None, precision


def picking_whole_blocks():
    """As a tuner may."""
    choose = Emitter.choose

    def pick(emitter, question, candidates):
        tiles = list(filter(None, candidates)) if question == "block's tile" else []
        return choose(emitter, question, tiles or candidates)

    return mock.patch.object(Emitter, "choose", pick)


def kernels(model, feed, precision, target):
    """The kind of each distinct kernel, by its source."""
    inspection = tools.inspect(model, feed, target=target, precision=precision)
    with tempfile.TemporaryDirectory() as folder:
        files = inspection.write_kernels(folder)
        return {x.read_text().partition("\n\n")[2]: x.stem.partition("_")[2] for x in files}


def summary(kinds, figures):
    pairs = list(zip(kinds, figures, strict=True))
    shares = [x.share for kind, x in pairs if kind.startswith("gemm") and x.share]
    return {
        "failed": sum(not x.builds for x in figures),
        "private": sum(x.uses_private_memory for x in figures),
        "share": round(100 * statistics.median(shares)) if shares else 0,
    }


def regressions(found, before, private_kinds):
    worse = ["fails to build"] if found["failed"] else []
    if not before and any(kind.startswith(IN_REGISTERS) for kind in private_kinds):
        worse.append("should need no private memory")
    if before and found["private"] > before["private"]:
        worse.append(f"had {before['private']} with private memory")
    if before and found["share"] < before["share"] - SHARE_SLACK:
        worse.append(f"had a share of {before['share']}%")
    return worse


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where set-up.sh has put the compilers")
    parser.add_argument("--models", type=Path, help="a folder of further models")
    parser.add_argument("--precision", choices=["fp32", "fp16"], default="fp32", help="for those")
    parser.add_argument("--targets", nargs="+", choices=COMPILERS, default=list(COMPILERS))
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the networks' names")
    parser.add_argument("--accept", action="store_true", help="make these figures the baseline")
    options = parser.parse_args()
    if options.models and not options.models.is_dir():
        parser.error(f"{options.models} is not a folder")
    baseline, rows, faults = json.loads(BASELINE.read_text()), 0, 0
    print(ROW.format("target", "compiler", "network", "kernels", "fail", "private", "share", ""))

    def is_wanted(name):
        return any(x in name for x in options.only)

    for name, *case in cases(options.models, options.precision, is_wanted):
        for target in options.targets:
            with picking_whole_blocks() if name.startswith("blocks") else nullcontext():
                kinds = kernels(*case, target)
            for compiler, chip in COMPILERS[target]:
                figures = measure(options.folder, compiler, chip, list(kinds))
                key, found = f"{name} {target} {compiler}", summary(kinds.values(), figures)
                if options.accept and name in SEEDED:
                    baseline[key] = {"private": found["private"], "share": found["share"]}
                    _write_baseline(baseline)
                pairs = zip(kinds.values(), figures, strict=True)
                private = sorted({kind for kind, x in pairs if x.uses_private_memory})
                worse = regressions(found, baseline.get(key), private)
                rows, faults = rows + 1, faults + bool(worse)
                share = f"{found['share']}%" if found["share"] else "-"
                counts = len(kinds), found["failed"], found["private"], share
                note = ", ".join(private + worse)
                print(ROW.format(target, compiler, name, *counts, note).rstrip(), flush=True)
    if not rows:
        sys.exit("No network has such a name.")
    if faults:
        sys.exit(f"{faults} of {rows} rows are worse than {BASELINE.name} allows.")


def _write_baseline(baseline):
    lines = (f" {json.dumps(key)}: {json.dumps(x)}" for key, x in sorted(baseline.items()))
    BASELINE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
