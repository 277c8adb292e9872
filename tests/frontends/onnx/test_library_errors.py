"""What goes wrong in ONNX's library, while it expands or runs a node for us."""

import numpy as np
import onnx
import pytest
from support.onnx_cases.case import op
from support.onnx_models import parse

from clarinet import ModelError, Session, UnsupportedError
from clarinet.frontends.onnx.registry import OPERATORS

pytestmark = pytest.mark.filterwarnings("ignore::clarinet.errors.FallbackWarning")
X = np.arange(6, dtype=np.float32)


@pytest.mark.skipif(not onnx.defs.has("Unpack"), reason="this ONNX has no Unpack")
def test_a_node_that_its_definition_refuses():
    case = op("Unpack", np.zeros(336, np.uint8), opset=29, shape=[2, 512])
    with pytest.raises(ModelError, match=r"Unpack.*bits"):
        Session(case.model, device="reference").run(None, case.feed)


def test_a_node_that_cannot_be_converted_runs_in_its_own_opset(monkeypatch):
    def refuse(*_):
        raise ValueError("no conversion")

    monkeypatch.delitem(OPERATORS, "Neg")
    monkeypatch.setattr(onnx.version_converter, "convert_version", refuse)
    np.testing.assert_array_equal(Session(op("Neg", X, opset=13).model, device="reference")(X), -X)


@pytest.mark.parametrize("lengths", ["2, 4", "3, 3"], ids=["ragged", "even"])
def test_a_sequence_from_the_host_is_refused(lengths, monkeypatch):
    monkeypatch.delitem(OPERATORS, "SplitToSequence")
    model = parse(f"""g (float[6] x) => (seq(float[]) y) <int64[2] lengths = {{{lengths}}}> {{
        y = SplitToSequence(x, lengths) }}""")
    with pytest.raises(UnsupportedError, match="only tensors"):
        Session(model, device="reference")(X)
