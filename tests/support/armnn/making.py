"""Building and running a one-layer network, with the real pyarmnn or with ours.

Debian's Python runs this too, so it imports nothing but NumPy.
"""

import itertools
from dataclasses import dataclass

import numpy as np

# For each type of element: its DataType, and the scale and the offset of an input.
TYPES = {
    "float32": ("Float32", 0.0, 0),
    "float16": ("Float16", 0.0, 0),
    "uint8": ("QAsymmU8", 1 / 31, 120),
    "int8": ("QAsymmS8", 1 / 31, -8),
    "int16": ("QSymmS16", 1 / 1000, 0),
    "int32": ("Signed32", 0.0, 0),
    "bool": ("Boolean", 0.0, 0),
}
USUAL = "float32 float16 uint8 int8"


@dataclass(frozen=True)
class Case:
    function: object
    dtype: str
    layout: str
    variant: object

    @property
    def name(self):
        parts = self.function.__name__, self.variant, self.layout, self.dtype
        return "-".join(str(x) for x in parts if x not in (None, ""))

    def build(self, ann, has_weight_slots=False):
        maker = Maker(ann, self.dtype, self.layout, has_weight_slots)
        self.function(maker, *([] if self.variant is None else [self.variant]))
        return maker


def collector(cases):
    def case(variants=(None,), types=USUAL, layouts=""):
        def register(function):
            names = variants.split() if isinstance(variants, str) else variants
            forms = itertools.product(types.split(), layouts.split() or [""], names)
            cases.extend(Case(function, *form) for form in forms)
            return function

        return register

    return case


class Maker:
    def __init__(self, ann, dtype="float32", layout="", has_weight_slots=False):
        self.ann, self.dtype, self.layout = ann, dtype, layout
        self.has_weight_slots = has_weight_slots
        self.network, self.inputs, self.outputs = ann.INetwork(), [], []
        self._random = np.random.RandomState(0)

    def image(self, batch, channels, *spatial):
        is_last = self.layout.endswith("C")
        return (batch, *spatial, channels) if is_last else (batch, channels, *spatial)

    def info(self, shape, dtype=None, scale=None, offset=None):
        name, usual_scale, usual_offset = TYPES[dtype or self.dtype]
        scale = usual_scale if scale is None else scale
        offset = usual_offset if offset is None else offset
        data_type = getattr(self.ann, f"DataType_{name}")
        return self.ann.TensorInfo(self.shape(shape), data_type, scale, offset)

    def shape(self, extents):
        return self.ann.TensorShape(tuple(extents))

    def result(self, shape, reach=8.0):
        """Of an output whose quantization differs from the inputs'."""
        if not TYPES[self.dtype][1]:
            return self.info(shape)
        if self.dtype == "int16":
            return self.info(shape, scale=reach / 30001)
        return self.info(shape, scale=reach / 121, offset=TYPES[self.dtype][2] + 11)

    def values(self, info, dtype, low, high):
        shape = [info.GetShape()[i] for i in range(info.GetNumDimensions())]
        x = self._random.uniform(low, high, shape)
        if np.dtype(dtype).kind == "f":
            return x.astype(dtype)
        if dtype == "bool":
            return x > 0
        return np.round(
            x / (info.GetQuantizationScale() or 1) + info.GetQuantizationOffset()
        ).astype(dtype)

    def input(self, shape, low=-3.5, high=3.5, dtype=None, values=None, **quantization):
        info, dtype = self.info(shape, dtype, **quantization), dtype or self.dtype
        x = self.values(info, dtype, low, high) if values is None else np.array(values, dtype)
        layer = self.network.AddInputLayer(len(self.inputs), f"x{len(self.inputs)}")
        layer.GetOutputSlot(0).SetTensorInfo(info)
        self.inputs.append(x)
        return layer.GetOutputSlot(0)

    def tensor(self, shape, low=-1.0, high=1.0, dtype=None, values=None, **quantization):
        info, dtype = self.info(shape, dtype, **quantization), dtype or self.dtype
        if self.has_weight_slots:
            info.SetConstant()
        x = self.values(info, dtype, low, high) if values is None else np.array(values, dtype)
        return self.ann.ConstTensor(info, x)

    def constant(self, tensor):
        layer = self.network.AddConstantLayer(tensor)
        layer.GetOutputSlot(0).SetTensorInfo(tensor.GetInfo())
        return layer.GetOutputSlot(0)

    def integers(self, values):
        return self.constant(self.tensor(np.shape(values), dtype="int32", values=values))

    def bias(self, count):
        scale = TYPES[self.dtype][1]
        return self.tensor([count], dtype="int32" if scale else None, scale=scale * scale)

    def descriptor(self, kind, *arguments, **members):
        descriptor = getattr(self.ann, f"{kind}Descriptor")(*arguments)
        if self.layout and hasattr(descriptor, "m_DataLayout"):
            descriptor.m_DataLayout = self.constant_named(f"DataLayout_{self.layout}")
        for name, value in members.items():
            assert hasattr(descriptor, f"m_{name}"), name
            setattr(descriptor, f"m_{name}", self.constant_named(value))
        return descriptor

    def constant_named(self, value):
        return getattr(self.ann, value) if isinstance(value, str) else value

    def layer(self, kind, arguments, inputs, *outputs):
        """Each output that has an info is one of the network's."""
        layer = getattr(self.network, f"Add{kind}Layer")(*arguments)
        assert layer.GetNumInputSlots() == len(inputs)
        assert layer.GetNumOutputSlots() == len(outputs)
        for index, slot in enumerate(inputs):
            slot.Connect(layer.GetInputSlot(index))
        for index, info in enumerate(outputs):
            layer.GetOutputSlot(index).SetTensorInfo(info)
            if not (kind == "Lstm" and index == 0):  # Scratch memory.
                end = self.network.AddOutputLayer(len(self.outputs), f"y{len(self.outputs)}")
                layer.GetOutputSlot(index).Connect(end.GetInputSlot(0))
                self.outputs.append(info)

    def product(self, kind, descriptor, x, weights, bias, output):
        descriptor.m_BiasEnabled = bias is not None
        tensors = [weights] if bias is None else [weights, bias]
        if self.has_weight_slots:
            self.layer(kind, [descriptor], [x, *map(self.constant, tensors)], output)
        else:
            self.layer(kind, [descriptor, *tensors], [x], output)

    def run(self, backend="CpuRef", backends_path=""):
        ann, options = self.ann, self.ann.CreationOptions()
        options.m_DynamicBackendsPath = backends_path
        runtime = ann.IRuntime(options)
        optimized, _ = ann.Optimize(
            self.network, [ann.BackendId(backend)], runtime.GetDeviceSpec(), ann.OptimizerOptions()
        )
        number, _ = runtime.LoadNetwork(optimized)

        def bound(info, make):
            """pyarmnn makes no tensors of booleans, but lets one of bytes be called so."""
            info, data_type = ann.TensorInfo(info), info.GetDataType()
            if data_type == ann.DataType_Boolean:
                info.SetDataType(ann.DataType_QAsymmU8)
            if self.has_weight_slots:
                info.SetConstant()
            tensor = make(info)
            tensor.GetInfo().SetDataType(data_type)
            return tensor

        arrays = [x.view("uint8") if x.dtype == bool else x for x in self.inputs]
        inputs = [
            (i, bound(runtime.GetInputTensorInfo(number, i), lambda y, x=x: ann.ConstTensor(y, x)))
            for i, x in enumerate(arrays)
        ]
        outputs = [
            (i, bound(runtime.GetOutputTensorInfo(number, i), ann.Tensor))
            for i in range(len(self.outputs))
        ]
        runtime.EnqueueWorkload(number, inputs, outputs)
        runtime.UnloadNetwork(number)
        return [x.copy() for x in ann.workload_tensors_to_ndarray(outputs)]
