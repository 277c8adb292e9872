"""Prints docs/operators.md, from the front ends' own tables."""

import textwrap

import onnx

import clarinet.frontends.onnx  # noqa: F401  (fills the registry)
from clarinet.frontends.armnn import interpreter as armnn
from clarinet.frontends.onnx.functions import ADOPTED
from clarinet.frontends.onnx.registry import OPERATORS
from clarinet.frontends.tflite import interpreter as tflite

MICROSOFT, ML = "com.microsoft.", "ai.onnx.ml."


def section(heading, introduction, names):
    listed = " ".join(f"`{name}`" for name in sorted(names))
    paragraphs = [textwrap.fill(text, 100) for text in (introduction, listed) if text]
    return "\n\n".join([f"## {heading}", *paragraphs])


def page():
    schemas = {
        f"{x.domain}.{x.name}".lstrip("."): x
        for x in onnx.defs.get_all_schemas()
        if x.domain in ("", "ai.onnx.ml", "ai.onnx.preview")
    }
    others = schemas.keys() - OPERATORS.keys()
    expanded = {
        x for x in others if schemas[x].has_function or schemas[x].has_context_dependent_function
    }
    sections = [
        "# Operators\n\n`make docs` writes this page from the code. [ONNX](onnx.md), "
        "[TFLite](tflite.md) and [Arm NN](armnn.md) have the limits.",
        section("ONNX", "", (x for x in OPERATORS if not x.startswith((MICROSOFT, ML)))),
        section(
            "ONNX, through function bodies",
            "These are expanded into the operators above, by ONNX's own definitions.",
            expanded,
        ),
        section("ai.onnx.ml", "", (x.removeprefix(ML) for x in OPERATORS if x.startswith(ML))),
        section(
            "com.microsoft",
            "",
            (x.removeprefix(MICROSOFT) for x in (*OPERATORS, *ADOPTED) if x.startswith(MICROSOFT)),
        ),
        section(
            "ONNX, not on the device",
            f"The rest of opset {onnx.defs.onnx_opset_version()}. Those on numbers can "
            "[run on the host](onnx.md#what-runs-on-the-host).",
            others - expanded,
        ),
        section(
            "TFLite", "", {*tflite.OPERATORS, *tflite.STATE_OPERATORS, *tflite.SUBGRAPH_OPERATORS}
        ),
        section("Arm NN", "", armnn.OPERATORS),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    print(page(), end="")
