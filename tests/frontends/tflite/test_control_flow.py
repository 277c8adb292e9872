"""IF and WHILE against LiteRT."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.tflite_models import Op, T, const, litert, make_model, run_litert, serialize

from clarinet import Session

X, WEIGHTS = Random()(2, 4), Random(1)(4, 4)


def given(*values):
    return [T(str(np.asarray(x).dtype), np.asarray(x), role="input") for x in values]


def check(model, feeds):
    content = serialize(model)
    session, oracle = Session(content, fallback=False), litert(content)
    for values in feeds:
        feed = {x.name: y for x, y in zip(session.get_inputs(), values, strict=True)}
        for found, wanted in zip(session.run(None, feed), run_litert(oracle, feed), strict=True):
            assert_close(found, wanted)


def test_if():
    x, peak, is_high = *given(X), T("float32", role="inner"), T("bool", role="inner")
    main = [
        Op("REDUCE_MAX", [x, const([0, 1])], [peak], "Reducer"),
        Op("GREATER", [peak, const(0, "float32")], [is_high]),
        Op(
            "IF",
            [is_high, x],
            [T("float32")],
            "If",
            {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2},
        ),
    ]
    then = [Op("TANH", given(X), [T("float32")])]
    otherwise = [Op("TILE", [*given(X), const([2, 1])], [T("float32")])]
    check(make_model(main, then, otherwise)[0], [[X], [-abs(X)], [X + 1]])


def test_case_on_an_index_that_is_an_input():
    branches = [[Op(name, given(X), [T("float32")])] for name in ("NEG", "ABS", "SIN")]
    options = {"branchSubgraphIndices": [1, 2, 3]}
    main = [Op("STABLEHLO_CASE", given(np.int32(0), X), [T("float32")], "StablehloCase", options)]
    check(make_model(main, *branches)[0], [[np.array(n, np.int32), X] for n in (1, 0, -1, 2, 7)])


@pytest.mark.parametrize("grows", [False, True])
def test_while(grows):
    """The state is a count and a matrix; the bound and the weights go round unchanged."""

    def state():
        return given(np.int32(0), np.int32(0), X, WEIGHTS)

    _, bound, x, _ = state()
    results = [T("int32"), T("int32"), T("float32"), T("float32")]
    options = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    main = [Op("WHILE", [const(0), bound, x, const(WEIGHTS, "float32")], results, "While", options)]

    count, bound, x, weights = state()
    condition = [
        Op("LESS", [count, bound], [T("bool")]),
        Op("BATCH_MATMUL", [x, weights], [T("float32", role="inner")], "BatchMatMul"),
    ]
    count, bound, x, weights = state()
    product, last = T("float32", role="inner"), T("float32")
    body = [
        Op("ADD", [count, const(1)], [T("int32")], "Add"),
        Op("NEG", [bound], [T("int32", role="inner")]),
        Op("BATCH_MATMUL", [x, weights], [product], "BatchMatMul"),
        Op("CONCATENATION", [x, product], [last], "Concatenation")
        if grows
        else Op("TANH", [product], [last]),
    ]
    model, _ = make_model(main, condition, body)
    graph = model.subgraphs[2]
    graph.outputs = [graph.outputs[0], graph.inputs[1], graph.outputs[1], graph.inputs[3]]
    check(model, [[np.array(n, np.int32), X] for n in (2, 0, 3)])
