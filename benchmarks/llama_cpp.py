"""llama.cpp's speed on the CPU, for a decoder of the same size in its 4-bit format Q4_0."""

import importlib.util
import json
import shutil
import subprocess

import numpy as np
from decoders import BLOCK


def is_installed():
    return bool(shutil.which("llama-bench") and importlib.util.find_spec("gguf"))


def save(path, size):
    import gguf

    writer, random = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0)
    writer.add_context_length(size.context)
    writer.add_embedding_length(size.width)
    writer.add_block_count(size.layers)
    writer.add_feed_forward_length(size.hidden)
    writer.add_head_count(size.heads)
    writer.add_head_count_kv(size.key_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(size.vocabulary)
    writer.add_tokenizer_model("no_vocab")

    keys = size.key_heads * size.head
    layer = {
        "attn_q": (size.width, size.width),
        "attn_k": (keys, size.width),
        "attn_v": (keys, size.width),
        "attn_output": (size.width, size.width),
        "ffn_gate": (size.hidden, size.width),
        "ffn_up": (size.hidden, size.width),
        "ffn_down": (size.width, size.hidden),
    }
    matrices = dict.fromkeys(("token_embd", "output"), (size.vocabulary, size.width))
    matrices |= {f"blk.{i}.{name}": x for i in range(size.layers) for name, x in layer.items()}
    for name, (width, depth) in matrices.items():
        # A block is a scale in half, and then its nibbles.
        blocks = random.integers(256, size=(width, depth // BLOCK, 2 + BLOCK // 2), dtype=np.uint8)
        blocks[..., :2] = np.float16([0.2 * depth**-0.5]).view(np.uint8)
        kind = gguf.GGMLQuantizationType.Q4_0
        writer.add_tensor(f"{name}.weight", blocks.reshape(width, -1), raw_dtype=kind)
    norms = (f"blk.{i}.{x}_norm" for i in range(size.layers) for x in ("attn", "ffn"))
    for name in ("output_norm", *norms):
        writer.add_tensor(f"{name}.weight", np.ones(size.width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def milliseconds(path, prompt, tokens, threads=None):
    """Of a prompt, and of a token after it. A prompt gives only its last token's logits."""

    def least(*options):
        command = ["llama-bench", "-m", path, "-ngl", 0, "-r", 3, "-o", "json", *options]
        command += ["-t", threads] if threads else []
        done = subprocess.run(list(map(str, command)), capture_output=True, check=True)
        return min(json.loads(done.stdout)[0]["samples_ns"]) / 1e6

    return least("-p", prompt, "-n", 0), least("-p", 0, "-n", tokens, "-d", prompt) / tokens
