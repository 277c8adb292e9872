"""`clarinet inspect`"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clarinet.cli.options import (
    InputOption,
    JsonOption,
    ModelArgument,
    ShapeOption,
    with_session_options,
)
from clarinet.cli.terminal import mebibytes, out, print_table, progress

if TYPE_CHECKING:
    from clarinet import Quantization
    from clarinet.tools import Inspection


@with_session_options
def inspect(
    model: ModelArgument,
    dot: Annotated[
        Path | None, typer.Option(help="Write the optimized graph for Graphviz.")
    ] = None,
    kernels: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each kernel's OpenCL C there.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Schedule for this GPU, such as mali-g610; run nothing."),
    ] = None,
    inputs: InputOption = None,
    shapes: ShapeOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Show a model's ends and operators, where each runs, what is fused, and its memory."""
    from clarinet import tools
    from clarinet.cli.inputs import feed_for
    from clarinet.tools.files import write_file

    with progress():
        found = tools.inspect(model, feed_for(model, inputs, shapes), target=target, **options)
    if dot:
        write_file(dot, found.to_dot())
    if kernels:
        found.write_kernels(kernels)
    if as_json:
        print(found.to_json())
    else:
        _print(found)


def _print(found: "Inspection") -> None:
    from clarinet.tools.reports import briefly

    out.print(f"On {found.device}, in {found.precision}\n")
    ends = [*(("input", x) for x in found.inputs), *(("output", x) for x in found.outputs)]
    print_table(
        ("", "name", "type", "shape", "quantization"),
        (
            (
                end,
                x.name,
                x.dtype or x.type,
                "" if x.shape is None else x.shape,
                _described(x.quantization),
            )
            for end, x in ends
        ),
    )

    out.print()
    places = Counter((x.operator, x.where) for x in found.placement)
    print_table(
        ("nodes", "device", "folded", "host", "operator"),
        (
            (count, *(places[name, x] or "" for x in ("device", "folded", "host")), name)
            for name, count in found.operators.items()
        ),
        numbers=4,
    )
    out.print("A folded node is constant, or a neighbour does its work.", style="dim")
    if on_host := [(x.node, x.reason) for x in found.placement if x.where == "host"]:
        out.print()
        print_table(("on the host", "why"), on_host)

    out.print()
    steps = ((i, x.stage, x.kernel, briefly(*x.nodes)) for i, x in enumerate(found.steps))
    print_table(("step", "segment", "kernel", "nodes in it"), steps, numbers=2)

    memory = found.memory
    out.print(f"\nweights      {mebibytes(memory.weights)}")
    out.print(
        f"activations  {mebibytes(memory.activations)} for {len(memory.buffers)} tensors of "
        f"{mebibytes(memory.without_reuse)}; at most {mebibytes(memory.largest_live_set)} is live",
        soft_wrap=True,
    )


def _described(quantization: "Quantization | None") -> str:
    if quantization is None:
        return ""
    if quantization.axis is not None:
        return f"{len(quantization.scale)} scales along axis {quantization.axis}"
    return f"scale {quantization.scale[0]:.6g}, zero point {quantization.zero_point[0]}"
