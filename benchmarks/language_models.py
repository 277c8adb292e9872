"""Generation with seeded 4-bit decoders, and transcription, against ONNX Runtime on the CPU.

    python benchmarks/language_models.py [--device cpu] [--size smollm2-135m] [--cache shared]

The logits are checked first. Each engine then has new processes: one with empty caches, for the
first token, and one for each round of timings. On a GPU the key-value cache stays on the device.
The decoders need no network. llama.cpp needs `llama-bench` on the path, and the package `gguf`.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import decoders
import llama_cpp
import numpy as np
import turns

ENGINES = OURS, PEER = "Clarinet", "ONNX Runtime"
CACHE_VARIABLES = "CLARINET_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"
PROMPT, CHECKED_TOKENS, PROMPTS = 128, 4, 3
# Of the logits' relative L2 error. With accuracy_level 4, activations are rounded to 8 bits.
TOLERANCES = {np.float32: 2e-4, np.float16: 2e-2}
TOLERANCE_IN_8_BITS = 1e-1
MIB = 2**20


def open_session(engine, path, arguments):
    if engine == OURS:
        import clarinet

        return clarinet.Session(path, device=arguments.device)
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = arguments.threads or 0, 3
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


class Generator:
    """One engine's session of the decoder."""

    def __init__(self, engine, path, arguments):
        self.size, self.arguments = decoders.SIZES[arguments.size], arguments
        self.session, self.place = open_session(engine, path, arguments), np.asarray
        self.clock = time.process_time if arguments.cpu_time else time.perf_counter
        self.memory, self.device_bytes = None, 0
        self.random = np.random.default_rng(0)
        if engine == OURS:
            import clarinet
            from clarinet.runtime.arrays import context_of

            device = self.session.device
            self.memory = context_of(device).memory
            if device.kind != "cpu" or arguments.device_arrays:
                self.place = partial(clarinet.to_device, device=device)

    def start(self, length):
        capacity = length if self.arguments.cache == "shared" else 0
        return decoders.Conversation(self.session, self.size, capacity, self.place)

    def ids(self, count):
        return self.random.integers(self.size.vocabulary, size=(1, count))

    def timed(self, conversation, ids):
        """The seconds until the next token is known, and that token."""
        start = self.clock()
        token = conversation.step(ids)[:, -1:].astype(np.float32).argmax(-1)
        seconds = self.clock() - start
        self.device_bytes = max(self.device_bytes, self.memory.in_use if self.memory else 0)
        return seconds, token

    def token_seconds(self, context):
        """The median after `context` tokens, which come in prompts of the usual length."""
        conversation = self.start(context + self.arguments.tokens)
        while (rest := context - conversation.length) > 0:
            _, token = self.timed(conversation, self.ids(min(rest, PROMPT)))
        times = []
        for _ in range(self.arguments.tokens):
            seconds, token = self.timed(conversation, token)
            times.append(seconds)
        return statistics.median(times)


def peak_mib():
    """The kernel's own count: getrusage would report the parent's peak, which a child inherits."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def logits(engine, path, arguments):
    generator = Generator(engine, path, arguments)
    conversation = generator.start(PROMPT + CHECKED_TOKENS)
    return [conversation.step(generator.ids(n))[0, -4:] for n in [PROMPT] + [1] * CHECKED_TOKENS]


def cold_start(engine, path, arguments):
    start = time.perf_counter()
    generator = Generator(engine, path, arguments)
    conversation = generator.start(PROMPT + 1)
    _, token = generator.timed(conversation, generator.ids(PROMPT))
    figures = {"first token, empty caches, s": time.perf_counter() - start}
    generator.timed(conversation, token)
    figures["second token, empty caches, s"] = time.perf_counter() - start
    return figures | {"peak resident memory, empty caches, MiB": peak_mib()}


def steady_state(engine, path, arguments):
    generator = Generator(engine, path, arguments)
    figures = {"a token, ms": generator.token_seconds(PROMPT) * 1e3}
    prompts = [
        generator.timed(generator.start(PROMPT + arguments.tokens), generator.ids(PROMPT))[0]
        for _ in range(PROMPTS)
    ]
    figures[f"a prompt of {PROMPT}, ms"] = statistics.median(prompts) * 1e3
    figures["peak resident memory, MiB"] = peak_mib()
    if context := arguments.context:
        figures[f"a token after {context:,}, ms"] = generator.token_seconds(context) * 1e3
        figures[f"peak resident memory after {context:,}, MiB"] = peak_mib()
    return figures | ({"device": generator.device_bytes} if engine == OURS else {})


def bandwidth(arguments):
    """The device's name, and the bytes a second at which it sums an array far beyond its caches."""
    import clarinet

    session = clarinet.Session(lambda x: x.sum(-1), device=arguments.device)
    rows = 1 << (16 if session.device.kind == "cpu" else 18)
    array = clarinet.to_device(np.ones((rows, 2048), np.float32), session.device)
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    times = timeit.repeat(
        lambda: (session(array), session.device.synchronize()), timer=clock, repeat=10, number=1
    )
    return session.device.name, rows * 2048 * 4 / min(times)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def use_empty_caches(scratch):
    os.environ.update({x: tempfile.mkdtemp(dir=scratch) for x in CACHE_VARIABLES})


def check(path, size, arguments):
    found, expected = (in_new_process(logits, x, path, arguments) for x in ENGINES)
    error = max(turns.relative_l2([x], [y]) for x, y in zip(found, expected, strict=True))
    tolerance = TOLERANCE_IN_8_BITS if arguments.accuracy_level == 4 else TOLERANCES[size.dtype]
    if not error <= tolerance:
        sys.exit(f"The logits disagree, with a relative L2 error of {error:.1e}")
    print(f"The logits agree, with a relative L2 error of {error:.1e}.", flush=True)


def measure_decoder(scratch, arguments):
    size = decoders.SIZES[arguments.size]
    path = decoders.save(scratch, size, arguments.export, arguments.accuracy_level)
    file_bytes = sum(x.stat().st_size for x in scratch.glob("model.*"))
    print(f"{arguments.size} as {arguments.export} exports it, {file_bytes / MIB:,.0f} MiB")
    check(path, size, arguments)

    engines = [OURS] if arguments.alone else ENGINES
    figures = {engine: {} for engine in ENGINES}
    if not arguments.warm:
        use_empty_caches(scratch)
        figures |= {x: in_new_process(cold_start, x, path, arguments) for x in engines}
    rounds = [
        {x: in_new_process(steady_state, x, path, arguments) for x in engines}
        for _ in range(arguments.rounds)
    ]
    for engine in engines:
        figures[engine] |= {x: min(y[engine][x] for y in rounds) for x in rounds[0][engine]}
    ours, device_bytes = figures[OURS], figures[OURS].pop("device")
    print(f"\n| measure | {OURS} | {PEER} | quotient |\n|---|--:|--:|--:|")
    for label, figure in ours.items():
        theirs = figures[PEER].get(label, np.nan)
        print(f"| {label} | {figure:.4g} | {theirs:.4g} | {figure / theirs:.2f} |")

    needed = file_bytes + size.cache_bytes(max(arguments.context, PROMPT) + arguments.tokens)
    print(f"\nDevice memory peaks at {device_bytes / MIB:,.0f} MiB,", end=" ")
    print(f"{device_bytes / needed:.2f} times the file and the cache.")
    # A token reads one row of the embeddings, unless they are the head too.
    unread = size.vocabulary * size.width * size.dtype().itemsize * (arguments.export == "genai")
    rate = (file_bytes - unread + size.cache_bytes(PROMPT)) / ours["a token, ms"] * 1e3
    name, limit = in_new_process(bandwidth, arguments)
    print(f"A token reads {rate / 1e9:,.1f} GB/s, which is {rate / limit:.0%} of the", end=" ")
    print(f"{limit / 1e9:,.1f} GB/s at which {name} sums a large array.")


def measure_llama_cpp(scratch, arguments):
    if not llama_cpp.is_installed():
        print("\nllama.cpp is skipped: install it and the package gguf.")
        return
    path = llama_cpp.save(scratch / "decoder.gguf", decoders.SIZES[arguments.size])
    prompt, token = llama_cpp.milliseconds(path, PROMPT, arguments.tokens, arguments.threads)
    print(f"\nllama.cpp takes {token:.4g} ms for a token, and {prompt:.4g} ms for the prompt.")


def measure_whisper(scratch, arguments):
    import transcription

    import clarinet

    path = arguments.wav or transcription.save_speech(scratch / "speech.wav")
    places = {OURS: partial(clarinet.to_device, device=arguments.device), PEER: np.asarray}
    runs = [
        transcription.transcriber(path, partial(open_session, x, arguments=arguments), places[x])
        for x in ENGINES
    ]
    ours, theirs = (run() for run in runs)
    if ours != theirs:
        sys.exit(f"The texts differ: {ours!r} and {theirs!r}")
    print(f"\nWhisper-tiny on either engine: {ours}")
    ours, theirs = turns.median_times(runs, 2 * arguments.rounds + 1)
    print(f"It takes {ours * 1e3:.0f} ms, and {theirs * 1e3:.0f} ms on {PEER}:", end=" ")
    print(f"{theirs / ours:.2f} times its speed.")


ROWS = {"decoder": measure_decoder, "llama.cpp": measure_llama_cpp, "whisper": measure_whisper}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add, flag = parser.add_argument, partial(parser.add_argument, action="store_true")
    add("--device", default="cpu")
    add("--rows", nargs="+", choices=ROWS, help="all for --device cpu, and otherwise the decoder")
    add("--wav", type=Path, help="for Whisper, in place of synthetic speech")
    add("--size", choices=decoders.SIZES, default="smollm2-135m")
    add("--export", choices=decoders.EXPORTS, default="genai")
    add("--accuracy-level", type=int, choices=range(5), default=0, help="that of MatMulNBits")
    add("--cache", choices=["growing", "shared"], default="growing")
    add("--tokens", type=int, default=32, help="how many are timed")
    add("--context", type=int, default=2000, help="the long context, or 0 for none")
    add("--rounds", type=int, default=2, help="the best of so many processes counts")
    add("--threads", type=int, help="for every engine on the CPU")
    flag("--device-arrays", help="keep the cache in device arrays on a CPU too")
    flag("--cpu-time", help="count the process's time; for --threads 1 on a busy machine")
    flag("--warm", help="use your caches, and leave the cold start out")
    flag("--alone", help="only check against ONNX Runtime, and do not time it")
    if min((arguments := parser.parse_args()).tokens, arguments.rounds) < 1:
        parser.error("--tokens and --rounds must be at least 1")
    if arguments.threads:
        turns.limit_pocl(arguments.threads)
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.rows or (ROWS if arguments.device == "cpu" else ["decoder"]):
            ROWS[name](Path(scratch), arguments)


if __name__ == "__main__":
    main()
