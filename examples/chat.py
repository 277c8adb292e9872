"""Chats with SmolLM2-135M-Instruct, whose weights are downloaded once and quantized on loading.

    pip install "clarinet[language]"
    python examples/chat.py

Each line that you type is a turn of one conversation. The end of the input, Ctrl-D, ends it.
"""

import argparse
import json
import sys
from pathlib import Path

import ml_dtypes  # noqa: F401  (It teaches NumPy the checkpoint's bfloat16.)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

import clarinet
from clarinet import nn

SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


def load_weights(path, bits):
    """One at a time, so that the matrices are never all held as floats."""
    with safe_open(path, "numpy") as file:
        names = file.keys()
        arrays = ((name, file.get_tensor(name).astype("float32")) for name in names)
        return {
            name.removeprefix("model.").removesuffix(".weight"): (
                nn.quantize_weights(x, bits) if x.ndim == 2 else x
            )
            for name, x in arrays
        }


def llama(config, weights):
    """From new tokens and the cache to the next token's logits and the longer cache."""
    size = config["hidden_size"] // config["num_attention_heads"]
    rates = config["rope_theta"] ** -(np.arange(0, size, 2) / size)
    angles = np.arange(config["max_position_embeddings"])[:, None, None] * rates
    cosines, sines = np.float32(np.cos(angles)), np.float32(np.sin(angles) * [[-1], [1]])

    def rms_norm(x, name):
        mean_square = nn.mean(x * x, -1, keepdims=True)
        return x * nn.rsqrt(mean_square + config["rms_norm_eps"]) * weights[name]

    def heads(x, name):
        return nn.linear(x, weights[name]).reshape(1, x.extents[0], -1, size).transpose(0, 2, 1, 3)

    def step(tokens, positions, *past):
        cos, sin = nn.take(cosines, positions), nn.take(sines, positions)

        def rotated(x):
            halves = x.reshape(*x.extents[:3], 2, size // 2)
            return (halves * cos + halves[..., ::-1, :] * sin).reshape(x.extents)

        x, present = nn.take(weights["embed_tokens"], tokens), []
        for i in range(config["num_hidden_layers"]):
            y = rms_norm(x, f"layers.{i}.input_layernorm")
            q, k, v = (heads(y, f"layers.{i}.self_attn.{part}_proj") for part in "qkv")
            keys = nn.concatenate([past[2 * i], rotated(k)], 2)
            values = nn.concatenate([past[2 * i + 1], v], 2)
            present += [keys, values]
            y = nn.attention(rotated(q), keys, values, causal=True)[0].transpose(1, 0, 2)
            x += nn.linear(nn.flatten(y, 1), weights[f"layers.{i}.self_attn.o_proj"])

            y = rms_norm(x, f"layers.{i}.post_attention_layernorm")
            gate, up, down = (weights[f"layers.{i}.mlp.{x}_proj"] for x in ("gate", "up", "down"))
            x += nn.linear(nn.silu(nn.linear(y, gate)) * nn.linear(y, up), down)
        head = weights.get("lm_head", weights["embed_tokens"])
        return nn.linear(rms_norm(x[-1], "norm"), head), *present

    return step


class Chat:
    def __init__(self, model, bits):
        def file(name):
            return Path(model, name) if Path(model).is_dir() else Path(hf_hub_download(model, name))

        self.config = config = json.loads(file("config.json").read_bytes())
        self.tokenizer = Tokenizer.from_file(str(file("tokenizer.json"))).compile()
        pasts = [f"past{i}" for i in range(2 * config["num_hidden_layers"])]
        step = llama(config, load_weights(file("model.safetensors"), bits))
        self.step = clarinet.Session(step, input_names=["tokens", "positions", *pasts])
        size = config["hidden_size"] // config["num_attention_heads"]
        empty = np.zeros((1, config["num_key_value_heads"], 0, size), "float32")
        self.cache = [clarinet.to_device(empty, self.step.device)] * len(pasts)
        self.unread = f"<|im_start|>system\n{SYSTEM}"

    def logits_after(self, tokens):
        start = self.cache[0].shape[2]
        if start + len(tokens) > self.config["max_position_embeddings"]:
            sys.exit("\nThe conversation is longer than the model's context.")
        positions = np.arange(start, start + len(tokens), dtype="int32")
        logits, *self.cache = self.step(np.int32(tokens), positions, *self.cache)
        return logits.numpy()

    def reply(self, message, most_tokens):
        """Yields the text as it is generated. Each token is the likeliest one."""
        turn = f"<|im_end|>\n<|im_start|>user\n{message}<|im_end|>\n<|im_start|>assistant\n"
        tokens, self.unread = self.tokenizer.encode(self.unread + turn).ids, ""
        stream = self.tokenizer.decode_stream(skip_special_tokens=True)
        for _ in range(most_tokens):
            tokens = [int(self.logits_after(tokens).argmax())]
            if tokens[0] == self.config["eos_token_id"]:
                return
            yield stream.step(tokens[0]) or ""
        self.unread = self.tokenizer.decode(tokens)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a path")
    parser.add_argument("--bits", type=int, choices=(4, 8), default=8, help="of each weight")
    parser.add_argument("--tokens", type=int, default=256, help="the most in a reply")
    options = parser.parse_args()
    try:
        chat = Chat(options.model, options.bits)
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot load {options.model}: {error}")
    print("> ", end="", flush=True)
    for line in sys.stdin:
        for text in chat.reply(line.strip(), options.tokens):
            print(text, end="", flush=True)
        print("\n> ", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
