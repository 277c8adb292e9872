"""Small CLIP-style encoders with seeded weights, spelled out as PyTorch's exporter spells them."""

import numpy as np

from support.onnx_models import make_model, node

WIDTH, HEADS, LAYERS, VOCABULARY, CONTEXT = 48, 4, 2, 100, 77


class Encoder:
    def __init__(self):
        self.nodes, self.constants = [], {}
        self.random = np.random.default_rng(0)

    def __call__(self, operator, *inputs, **attributes):
        """A node. Inputs that are not names become constants."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(node(operator, names, [f"{operator}_{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value):
        name, value = f"constant_{len(self.constants)}", np.asarray(value)
        self.constants[name] = value.astype(np.float32) if value.dtype.kind == "f" else value
        return name

    def weight(self, *shape):
        return self.random.normal(0, shape[0] ** -0.5, shape)

    def extent(self, x, axis):
        return self("Unsqueeze", self("Gather", self("Shape", x), axis), [0])

    def linear(self, x, inputs, outputs):
        return self("Add", self.weight(outputs), self("MatMul", x, self.weight(inputs, outputs)))

    def layer_norm(self, x):
        centered = self("Sub", x, self("ReduceMean", x, axes=[-1]))
        variance = self("ReduceMean", self("Pow", centered, 2.0), axes=[-1])
        standard = self("Div", centered, self("Sqrt", self("Add", variance, 1e-5)))
        return self("Add", self("Mul", standard, 1 + self.weight(WIDTH)), self.weight(WIDTH))

    def attention(self, x, mask):
        split = self("Concat", self.extent(x, 0), [-1, HEADS, WIDTH // HEADS], axis=0)
        queries, keys, values = (
            self("Transpose", self("Reshape", self.linear(x, WIDTH, WIDTH), split), perm=order)
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        scores = self("MatMul", self("Mul", queries, (WIDTH // HEADS) ** -0.5), keys)
        probabilities = self("Softmax", self("Add", scores, mask) if mask else scores, axis=-1)
        mixed = self("Transpose", self("MatMul", probabilities, values), perm=[0, 2, 1, 3])
        return self.linear(self("Reshape", mixed, self("Shape", x)), WIDTH, WIDTH)

    def layers(self, x, mask=None):
        for _ in range(LAYERS):
            x = self("Add", x, self.attention(self.layer_norm(x), mask))
            wide = self.linear(self.layer_norm(x), WIDTH, 4 * WIDTH)
            active = self("Mul", wide, self("Sigmoid", self("Mul", wide, 1.702)))
            x = self("Add", x, self.linear(active, 4 * WIDTH, WIDTH))
        return x

    def finish(self, pooled, inputs):
        projected = self("MatMul", self.layer_norm(pooled), self.weight(WIDTH, 32))
        unit = self("Div", projected, self("ReduceL2", projected, axes=[-1]))
        return make_model(self.nodes, inputs, [unit], self.constants, opset=14)


def image_encoder():
    """For "pixels" of (batch, 3, 32, 32)."""
    net = Encoder()
    patches = net("Conv", "pixels", net.weight(WIDTH, 3, 8, 8), strides=[8, 8])
    tokens = net("Transpose", net("Reshape", patches, [0, WIDTH, -1]), perm=[0, 2, 1])
    one_each = net("Concat", net.extent("pixels", 0), [1, 1], axis=0)
    x = net("Concat", net("Expand", net.weight(WIDTH), one_each), tokens, axis=1)
    x = net.layers(net.layer_norm(net("Add", x, net.weight(17, WIDTH))))
    return net.finish(net("Gather", x, 0, axis=1), {"pixels": ("batch", 3, 32, 32)})


def text_encoder():
    """For int64 "tokens" of (batch, length). The highest token ends a text."""
    net = Encoder()
    length = net.extent("tokens", 1)
    places = net("Slice", net.weight(CONTEXT, WIDTH), [0], length)
    x = net("Add", net("Gather", net.weight(VOCABULARY, WIDTH), "tokens"), places)
    square = net("Expand", np.finfo(np.float32).min, net("Concat", length, length, axis=0))
    x = net.layers(x, mask=net("Trilu", square, 1))
    ends = net("ArgMax", "tokens", axis=1)
    model = net.finish(net("GatherND", x, ends, batch_dims=1), {"tokens": ("batch", "length")})
    model.graph.input[0].type.tensor_type.elem_type = 7
    return model
