"""`clarinet inspect`"""

from collections import Counter
from collections.abc import Sequence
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
    from clarinet.frontends.model import TensorInfo
    from clarinet.tools import Inspection

# So that the summary fits a terminal of 24 lines.
_MOST_ENDS, _MOST_KINDS = 2, 6
_SHORT_LISTS = 24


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
    everything: Annotated[
        bool, typer.Option("--all", help="List every input, output, operator and step.")
    ] = False,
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
        _print_summary(found)
        if (
            everything
            or len(found.steps) + len(found.operators) + len(_ends(found)) <= _SHORT_LISTS
        ):
            _print_lists(found)
        else:
            out.print("\n--all lists every input, output, operator and step.", style="dim")


def _print_summary(found: "Inspection") -> None:
    from clarinet.tools.reports import printable

    out.print(f"On {found.device}, in {found.precision}\n")
    ends: list[Sequence[object]] = []
    for end, infos in ("input", found.inputs), ("output", found.outputs):
        shown = infos if len(infos) <= _MOST_ENDS + 1 else infos[:_MOST_ENDS]
        ends += [_row(end, x) for x in shown]
        ends += [("", f"and {len(infos) - len(shown)} more")] * (len(shown) < len(infos))
    _print_ends(ends)

    def commonest(counts: Counter[str]) -> str:
        kinds = ", ".join(f"{n} {printable(kind)}" for kind, n in counts.most_common(_MOST_KINDS))
        return kinds + (", and others" if len(counts) > _MOST_KINDS else "")

    places, memory = Counter(x.where for x in found.placement), found.memory
    on_host = Counter(x.operator for x in found.placement if x.where == "host")
    segments = max((x.stage + 1 for x in found.steps), default=1)
    out.print(
        f"\nnodes        {len(found.placement)}: {places['device']} on the device, "
        f"{places['folded']} folded and {places['host']} on the host"
    )
    out.print(f"operators    {commonest(Counter(found.operators))}", soft_wrap=True)
    if on_host:
        out.print(f"on the host  {commonest(on_host)}", soft_wrap=True)
    out.print(f"steps        {len(found.steps)} in {segments} segment{'s' * (segments > 1)}")
    out.print(f"kernels      {commonest(Counter(x.kernel for x in found.steps))}", soft_wrap=True)
    out.print(f"weights      {mebibytes(memory.weights)}")
    out.print(
        f"activations  {mebibytes(memory.activations)} for {len(memory.buffers)} tensors of "
        f"{mebibytes(memory.without_reuse)}; at most {mebibytes(memory.largest_live_set)} is live",
        soft_wrap=True,
    )


def _print_lists(found: "Inspection") -> None:
    from clarinet.tools.reports import briefly

    if max(len(found.inputs), len(found.outputs)) > _MOST_ENDS + 1:
        out.print()
        _print_ends(_ends(found))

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


def _ends(found: "Inspection") -> list[Sequence[object]]:
    return [*(_row("input", x) for x in found.inputs), *(_row("output", x) for x in found.outputs)]


def _row(end: str, x: "TensorInfo") -> Sequence[object]:
    extents = ", ".join("?" if n is None else str(n) for n in x.shape or [])
    shape = "" if x.shape is None else f"[{extents}]"
    return end, x.name, x.dtype or x.type, shape, _described(x.quantization)


def _print_ends(rows: Sequence[Sequence[object]]) -> None:
    columns = 5 if any(any(row[4:]) for row in rows) else 4  # Names of axes need the room.
    headers = "", "name", "type", "shape", "quantization"
    print_table(headers[:columns], (row[:columns] for row in rows))


def _described(quantization: "Quantization | None") -> str:
    if quantization is None:
        return ""
    if quantization.axis is not None:
        return f"{len(quantization.scale)} scales along axis {quantization.axis}"
    return f"scale {quantization.scale[0]:.6g}, zero point {quantization.zero_point[0]}"
