"""Small TFLite models, and LiteRT's reference kernels as their oracle."""

import zlib
from dataclasses import dataclass, field, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

NARROW = {"int2": range(-2, 2), "int4": range(-8, 8), "uint4": range(16)}


@dataclass
class T:
    """A tensor. With `role` "input" its value is fed, and with "constant" it is stored."""

    dtype: str
    value: np.ndarray = None
    scale: object = None
    zero_point: int = 0
    axis: int = 0
    role: str = "output"
    block: int = 0
    """If not 0, `scale` is a matrix, with a column for each so many elements of a row."""
    extras: dict = field(default_factory=dict)
    """Fields of the schema's tensor to set as they are."""

    def like(self):
        """An output with the same type and quantization."""
        return T(self.dtype, scale=self.scale, zero_point=self.zero_point)

    def stored(self):
        return replace(self, role="constant")


def const(value, dtype="int32"):
    return T(dtype, np.asarray(value, dtype), role="constant")


@dataclass
class Op:
    name: str
    inputs: list
    outputs: list
    table: str = ""
    options: dict = field(default_factory=dict)
    intermediates: list = ()
    custom: bytes = None


@dataclass
class Body:
    """A subgraph, which stands for its index among an operator's options."""

    operators: list
    inputs: list = ()
    outputs: list = ()
    """These and `inputs` are needed only for tensors that no operator names."""


class Maker:
    """Seeded tensors of one type. 8 and 16-bit integers get random scales and zero points."""

    def __init__(self, dtype, seed):
        self.dtype = dtype
        self.generator = np.random.default_rng(zlib.crc32(str((dtype, seed)).encode()))
        self.is_quantized = dtype in ("uint8", "int8", "int16")

    def out(self, reach=3.0, dtype=None):
        """An output whose real values go about as far as `reach`."""
        dtype = dtype or self.dtype
        if dtype not in ("uint8", "int8", "int16"):
            return T(dtype)
        scale = reach * self.generator.uniform(0.7, 1.4) / (32768 if dtype == "int16" else 128)
        zero_point = 0 if dtype == "int16" else int(self.generator.integers(-20, 20))
        return T(dtype, scale=scale, zero_point=zero_point + 128 * (dtype == "uint8"))

    def __call__(self, *shape, reach=3.0, positive=False, dtype=None):
        x = self.out(reach, dtype)
        if x.scale:
            limits = np.iinfo(x.dtype)
            low = x.zero_point + 1 if positive else limits.min
            value = self.generator.integers(low, limits.max, shape, endpoint=True)
        elif x.dtype == "bool":
            value = self.generator.random(shape) < 0.5
        else:
            value = self.generator.uniform(0.1 if positive else -1, 1, shape) * reach
            value = value if x.dtype.startswith("float") else np.ceil(value * 9)
        return replace(x, value=np.asarray(value).astype(x.dtype), role="input")

    def weights(self, *shape, axis=None, dtype=None, reach=0.5):
        """Constant weights: symmetric int8, with a scale for each index of `axis` if given."""
        dtype = dtype or ("int8" if self.dtype == "int16" else self.dtype)
        weights = self(*shape, reach=reach, dtype=dtype).stored()
        if dtype != "int8":
            return weights
        scale = weights.scale * (1 if axis is None else self.generator.uniform(0.5, 1, shape[axis]))
        value = np.maximum(weights.value, -127)
        return replace(weights, value=value, scale=scale, zero_point=0, axis=axis or 0)

    def narrow(self, dtype, *shape, axis=None, block=0):
        """Constant weights of 8 bits or fewer, over their type's whole range."""
        levels = NARROW.get(dtype, range(-127, 128))
        count = (shape[0], shape[1] // block) if block else 1 if axis is None else shape[axis]
        scale = self.generator.uniform(0.5, 1, count).astype(np.float16) / len(levels)
        value = self.generator.choice(levels, shape).astype(np.int8)
        return T(dtype, value, scale.astype(float), axis=axis or 0, role="constant", block=block)

    def bias(self, count, x, weights):
        if x.scale is None:
            return self(count, dtype="float32").stored()
        scale = x.scale * weights.scale
        value = self.generator.uniform(-1, 1, count) / scale
        return replace(const(value, "int64" if x.dtype == "int16" else "int32"), scale=scale)


def _subgraph(model, body, bodies):
    graph, operators, tensors = schema.SubGraphT(), body.operators, list(body.inputs)

    def option(value):
        if isinstance(value, Body):
            bodies.append(value)
            return len(bodies) - 1
        return value

    def index(x):
        if x is not None and not any(x is known for known in tensors):
            tensors.append(x)
        return next((i for i, known in enumerate(tensors) if known is x), -1)

    graph.operators = []
    for op in operators:
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, op.name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode, code.customCode = min(code.builtinCode, 127), op.name
        code.version = 2 if op.name == "BROADCAST_TO" else 1
        operator.opcodeIndex = len(model.operatorCodes)
        model.operatorCodes.append(code)
        operator.inputs, operator.outputs = [*map(index, op.inputs)], [*map(index, op.outputs)]
        operator.intermediates = [*map(index, op.intermediates)]
        operator.customOptions = op.custom and list(op.custom)
        if op.table:
            kind, fields = f"{op.table}Options", {name: option(x) for name, x in op.options.items()}
            options = getattr(schema, f"{kind}T")(**fields)
            if hasattr(schema.BuiltinOptions, kind):
                operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
                operator.builtinOptions = options
            else:
                operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
                operator.builtinOptions2 = options
        graph.operators.append(operator)

    graph.tensors = [_tensor(model, x, f"t{i}") for i, x in enumerate(tensors)]
    for x, tensor in zip(tensors, list(graph.tensors), strict=True):
        if x.block:
            details = schema.BlockwiseQuantizationT(len(graph.tensors), -1, x.block)
            tensor.quantization = schema.QuantizationParametersT(
                detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=details
            )
            graph.tensors.append(_tensor(model, const(x.scale, "float16"), f"{tensor.name} scales"))
    graph.inputs = [i for i, x in enumerate(tensors) if x.role == "input"]
    graph.outputs = [index(x) for op in operators for x in op.outputs if x.role == "output"]
    graph.outputs += map(index, body.outputs)
    return graph, {f"t{i}": tensors[i].value for i in graph.inputs}


def _tensor(model, x, name):
    tensor = schema.TensorT(name=name, isVariable=x.role == "variable")
    tensor.type = getattr(schema.TensorType, x.dtype.upper())
    tensor.shape = [] if x.value is None else list(x.value.shape)
    if x.scale is not None:
        scale = np.ravel(x.scale).astype(np.float32)
        zero_points = np.full(len(scale), x.zero_point)
        tensor.quantization = schema.QuantizationParametersT(
            scale=scale, zeroPoint=zero_points, quantizedDimension=x.axis
        )
    if x.role == "constant":
        tensor.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(data=_packed(x)))
    vars(tensor).update(x.extras)
    return tensor


def _packed(x):
    if x.dtype not in NARROW:
        return np.frombuffer(x.value.tobytes(), np.uint8)
    bits = x.value.reshape(-1, 1) >> np.arange(int(x.dtype[-1])) & 1
    return np.packbits(bits, bitorder="little")


def make_model(*subgraphs):
    """The schema's model for lists of operators, and the values of the first one's inputs."""
    model = schema.ModelT(version=3, operatorCodes=[], buffers=[schema.BufferT()])
    bodies = [Body(operators) for operators in subgraphs]  # It grows as options name more.
    built = [_subgraph(model, body, bodies) for body in bodies]
    model.subgraphs = [graph for graph, _ in built]
    return model, built[0][1]


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def litert(content, resolver=OpResolverType.BUILTIN_REF, **options):
    interpreter = Interpreter(
        model_content=content, experimental_op_resolver_type=resolver, **options
    )
    interpreter.allocate_tensors()
    return interpreter


def run_litert(interpreter, feed):
    for detail in interpreter.get_input_details():
        interpreter.set_tensor(detail["index"], feed[detail["name"]])
    interpreter.invoke()
    return [interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details()]
