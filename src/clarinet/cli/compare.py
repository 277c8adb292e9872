"""`clarinet compare`"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from clarinet.cli.options import (
    InputOption,
    JsonOption,
    ModelArgument,
    ShapeOption,
    with_session_options,
)
from clarinet.cli.terminal import out, print_table, progress

if TYPE_CHECKING:
    from clarinet.tools import Comparison

# Of the layers before the first that departs.
_SHOWN_BEFORE = 4


@with_session_options
def compare(
    model: ModelArgument,
    against: Annotated[
        str, typer.Option(help="The other side's device, or the engine onnxruntime or litert.")
    ] = "reference",
    against_precision: Annotated[
        Literal["fp32", "tf32", "fp16"], typer.Option(help="The other side's precision.")
    ] = "fp32",
    tolerance: Annotated[
        float | None,
        typer.Option(min=0, help="Of the relative L2 error: 2e-4, or 2e-2 below fp32."),
    ] = None,
    inputs: InputOption = None,
    shapes: ShapeOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Run a model on two devices, precisions or engines, and name the first node that departs."""
    from clarinet import tools
    from clarinet.cli.inputs import feed_for
    from clarinet.tools.reports import briefly

    with progress():
        found = tools.compare(
            model,
            feed_for(model, inputs, shapes),
            against=against,
            against_precision=against_precision,
            tolerance=tolerance,
            **options,
        )
    if as_json:
        print(found.to_json())
        raise typer.Exit(0 if found.agrees else 3)

    first, shown = found.first_departure, found.outputs
    if first in found.layers:
        end = found.layers.index(first) + 1
        shown = [*found.layers[:end][-1 - _SHOWN_BEFORE :], *shown]
    out.print(" against ".join(found.sides) + "\n", soft_wrap=True)
    print_table(
        ("relative L2", "largest", "operator", "tensor"),
        (
            (
                f"{x.relative_l2:.1e}",
                f"{x.largest:.1e}",
                x.operator or "(output)",
                briefly(x.tensor),
            )
            for x in shown
        ),
        numbers=2,
    )
    if first is None and found.milliseconds:
        verdict = "The outputs agree within"
    elif first is None:
        verdict = f"All {len(found.layers)} tensors and the outputs agree within"
    elif first.node is None and not found.layers:
        verdict = f"Output {first.tensor!r} departs beyond"
    elif first.node is None:
        verdict = f"The layers agree one by one, but fused, output {first.tensor!r} departs beyond"
    else:
        verdict = f"Node {first.node!r} is the first to depart beyond"
    out.print(f"\n{verdict} {found.tolerance:g}.", soft_wrap=True)
    if found.milliseconds:
        _print_speed(found)
    raise typer.Exit(0 if found.agrees else 3)


def _print_speed(found: "Comparison") -> None:
    engine, (ours, theirs) = found.sides[1], found.milliseconds
    error = max(x.relative_l2 for x in found.usual_outputs)
    ratio, word = (theirs / ours, "fast") if ours < theirs else (ours / theirs, "slow")
    out.print(
        f"With its usual optimizations, {engine} differs by a relative L2 of {error:.1e}.\n"
        f"A run takes {ours:.3f} ms here and {theirs:.3f} ms there, "
        f"so Clarinet is {ratio:.2f} times as {word}.",
        soft_wrap=True,
    )
