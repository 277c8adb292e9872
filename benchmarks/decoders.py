"""Seeded 4-bit decoders of Llama's kind, with the operators and the names of real exports.

"genai" is the graph of onnxruntime-genai's builder: one product for queries, keys and values, the
rotary embedding inside `GroupQueryAttention`, and a 4-bit head. "community" is that of
onnx-community's q4 and q4f16 files: three products, `RotaryEmbedding` nodes that take
`position_ids`, and a head that is the table of embeddings, in floats.
"""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

EXPORTS = "genai", "community"
BLOCK = 32
_LEVELS_DEVIATION = 4.6  # That of 16 equally likely levels.
_MOST_INLINE_BYTES = 1024


class Size(NamedTuple):
    layers: int
    width: int
    hidden: int
    heads: int
    key_heads: int
    vocabulary: int
    dtype: type
    context: int = 8192

    @property
    def head(self):
        return self.width // self.heads

    def cache_bytes(self, tokens):
        return 2 * self.layers * self.key_heads * tokens * self.head * self.dtype().itemsize


SIZES = {
    "tiny": Size(2, 64, 128, 4, 2, 256, np.float32),
    "smollm2-135m": Size(30, 576, 1536, 9, 3, 49152, np.float32),
    "llama-3.2-1b": Size(16, 2048, 8192, 32, 8, 128256, np.float16),
}


class _Builder:
    def __init__(self, size, export, accuracy_level, data):
        self.size, self.export, self.accuracy_level, self.data = size, export, accuracy_level, data
        self.nodes, self.initializers = [], []
        self.random = np.random.default_rng(0)

    def constant(self, array):
        name = f"weight{len(self.initializers)}"
        if array.nbytes <= _MOST_INLINE_BYTES:
            tensor = numpy_helper.from_array(array, name)
        else:
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, dims=array.shape, data_type=kind)
            tensor.data_location = TensorProto.EXTERNAL
            place = {"location": "model.onnx_data", "offset": self.data.tell()}
            for key, value in (place | {"length": array.nbytes}).items():
                tensor.external_data.add(key=key, value=str(value))
            array.tofile(self.data)
        self.initializers.append(tensor)
        return name

    def node(self, operator, *inputs, outputs=None, **attributes):
        domain, _, kind = operator.rpartition(".")
        name = f"{kind}{len(self.nodes)}"
        outputs = outputs or [name]
        self.nodes.append(helper.make_node(kind, inputs, outputs, name, None, domain, **attributes))
        return outputs[0]

    def bytes(self, *shape):
        words = self.random.bit_generator.random_raw(np.prod(shape) // 8)
        return words.view(np.uint8).reshape(shape)

    def linear(self, x, depth, width, outputs=None):
        packed = self.bytes(width, depth // BLOCK, BLOCK // 2)
        scales = self.random.standard_normal(width * depth // BLOCK, np.float32)
        scales = (scales / (_LEVELS_DEVIATION * depth**0.5)).astype(self.size.dtype)
        options = {"K": depth, "N": width, "bits": 4, "block_size": BLOCK}
        if self.accuracy_level:
            options["accuracy_level"] = self.accuracy_level
        operands = x, self.constant(packed), self.constant(scales)
        return self.node("com.microsoft.MatMulNBits", *operands, outputs=outputs, **options)

    def gain(self):
        return self.constant(self.random.uniform(0.8, 1.2, self.size.width).astype(self.size.dtype))

    def add_and_normalize(self, residual, x):
        """The normalized sum, and the sum."""
        outputs = [f"normalized{len(self.nodes)}", "", "", f"residual{len(self.nodes)}"]
        operator = "com.microsoft.SkipSimplifiedLayerNormalization"
        return self.node(
            operator, residual, x, self.gain(), outputs=outputs, epsilon=1e-5
        ), outputs[3]

    def attention(self, x, layer, lengths, angles):
        size = self.size
        widths = size.width, *[size.key_heads * size.head] * 2
        options = {"num_heads": size.heads, "kv_num_heads": size.key_heads}
        if self.export == "genai":
            parts = self.linear(x, size.width, sum(widths)), "", ""
            options["do_rotary"] = 1
        else:
            *turned, value = (self.linear(x, size.width, width) for width in widths)
            rotary = "com.microsoft.RotaryEmbedding"
            parts = *(self.node(rotary, part, "position_ids", *angles) for part in turned), value
            angles = ()
        past, present = (cache_names(x, layer) for x in ("past_key_values", "present"))
        mixed = self.node(
            "com.microsoft.GroupQueryAttention",
            *(*parts, *past, *lengths, *angles),
            outputs=[f"attention{layer}", *present],
            scale=size.head**-0.5,
            **options,
        )
        return self.linear(mixed, size.width, size.width)

    def feed_forward(self, x):
        gate, up = (self.linear(x, self.size.width, self.size.hidden) for _ in range(2))
        gate = self.node("Mul", gate, self.node("Sigmoid", gate))
        return self.linear(self.node("Mul", gate, up), self.size.hidden, self.size.width)

    def lengths(self):
        """`seqlens_k` and `total_sequence_length`, from the mask."""
        axes, one = self.constant(np.int64([1])), self.constant(np.array(1))
        last = self.node("Sub", self.node("ReduceSum", "attention_mask", axes), axes)
        total = self.node("Gather", self.node("Shape", "attention_mask"), one)
        return [self.node("Cast", x, to=TensorProto.INT32) for x in (last, total)]

    def decoder(self):
        size, lengths = self.size, self.lengths()
        turns = np.outer(range(size.context), 1e5 ** -(np.arange(0, size.head, 2) / size.head))
        angles = [self.constant(f(turns).astype(size.dtype)) for f in (np.cos, np.sin)]
        levels = np.linspace(-0.1, 0.1, 256).astype(size.dtype)
        table = self.constant(levels[self.bytes(size.vocabulary, size.width)])
        residual = self.node("Gather", table, "input_ids")
        x = self.node("SimplifiedLayerNormalization", residual, self.gain(), epsilon=1e-5)
        for layer in range(size.layers):
            attended = self.attention(x, layer, lengths, angles)
            x, residual = self.add_and_normalize(residual, attended)
            x, residual = self.add_and_normalize(residual, self.feed_forward(x))
        if self.export == "genai":
            self.linear(x, size.width, size.vocabulary, ["logits"])
        else:
            self.node("MatMul", x, self.node("Transpose", table), outputs=["logits"])


def cache_names(prefix, *layers):
    return [f"{prefix}.{layer}.{part}" for layer in layers for part in ("key", "value")]


def save(folder, size, export="genai", accuracy_level=0):
    """Writes model.onnx, whose path it returns, and the weights beside it."""
    with (folder / "model.onnx_data").open("wb") as data:
        builder = _Builder(size, export, accuracy_level, data)
        builder.decoder()
    info, real = helper.make_tensor_value_info, helper.np_dtype_to_tensor_dtype(size.dtype().dtype)
    integers = {"input_ids": "sequence_length", "attention_mask": "total_sequence_length"}
    if export == "community":
        integers["position_ids"] = "sequence_length"

    def caches(prefix, length):
        shape = "batch_size", size.key_heads, length, size.head
        return [info(name, real, shape) for name in cache_names(prefix, *range(size.layers))]

    inputs = [info(name, TensorProto.INT64, ("batch_size", n)) for name, n in integers.items()]
    inputs += caches("past_key_values", "past_sequence_length")
    outputs = [info("logits", real, ("batch_size", "sequence_length", size.vocabulary))]
    outputs += caches("present", "total_sequence_length")
    graph = helper.make_graph(builder.nodes, "decoder", inputs, outputs, builder.initializers)
    versions = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(
        helper.make_model(graph, opset_imports=versions, ir_version=10), folder / "model.onnx"
    )
    return folder / "model.onnx"


class Conversation:
    """A plain loop of `run`, which feeds each step's present back as the next past.

    Args:
        session: Clarinet's or ONNX Runtime's.
        capacity: The length of a cache that past and present share. With 0, the cache grows.
        place: Puts the first past where it is to be.
    """

    def __init__(self, session, size, capacity=0, place=np.asarray, batch=1):
        self.session, self.length = session, 0
        self.names = cache_names("past_key_values", *range(size.layers))
        shape = batch, size.key_heads, capacity, size.head
        self.past = [place(np.zeros(shape, size.dtype)) for _ in self.names]
        self.takes_positions = any(x.name == "position_ids" for x in session.get_inputs())

    def step(self, ids):
        """The logits for `ids`, which are (batch, count)."""
        (batch, count), start = ids.shape, self.length
        self.length += count
        feed = {"input_ids": ids, "attention_mask": np.ones((batch, self.length), np.int64)}
        if self.takes_positions:
            feed["position_ids"] = np.tile(np.arange(start, self.length), (batch, 1))
        feed.update(zip(self.names, self.past, strict=True))
        logits, *self.past = self.session.run(None, feed)
        return np.asarray(logits)
