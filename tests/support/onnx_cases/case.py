"""What a case is, and who says what its results should be."""

from dataclasses import dataclass

import numpy as np
from onnx.reference import ReferenceEvaluator

from support.onnx_models import make_model, node, run_onnxruntime

ONNX_RUNTIME, ONNX = "onnxruntime", "onnx.reference"


@dataclass(frozen=True)
class OperatorCase:
    name: str
    inputs: tuple
    attributes: dict
    opset: int
    outputs: list[str]
    fed: tuple[int, ...]
    oracle: object

    @property
    def label(self):
        options = (f"{key}={value}" for key, value in self.attributes.items())
        return " ".join("-".join([self.name, str(self.opset), *options]).split())[:100]

    @property
    def given(self):
        return {f"x{i}": np.asarray(x) for i, x in enumerate(self.inputs) if x is not None}

    @property
    def feed(self):
        return {name: x for name, x in self.given.items() if int(name[1:]) in self.fed}

    @property
    def model(self):
        domain, _, operator = self.name.rpartition(".")
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        only = node(operator, names, self.outputs, domain=domain, **self.attributes)
        constants = {name: x for name, x in self.given.items() if name not in self.feed}
        return make_model([only], self.feed, filter(None, self.outputs), constants, self.opset)

    def expected(self):
        if self.oracle == ONNX_RUNTIME:
            return run_onnxruntime(self.model, self.feed)
        if self.oracle == ONNX:
            return ReferenceEvaluator(self.model).run(None, self.feed)
        return self.oracle(*self.inputs)


def op(name, *inputs, opset=17, outputs=1, fed=(0,), oracle=ONNX_RUNTIME, **attributes):
    """The inputs at the positions `fed` come at run time. The others are constants, or None.

    `outputs` is a number, or names with "" for those left out. Where ONNX Runtime cannot be the
    oracle, it is ONNX's reference implementation or a function of the inputs.
    """
    names = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    return OperatorCase(name, inputs, attributes, opset, names, fed, oracle)


def f32(*values):
    return np.array(values, np.float32)
