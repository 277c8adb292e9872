"""`clarinet profile`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from clarinet.cli.options import (
    InputOption,
    JsonOption,
    ModelArgument,
    RunsOption,
    ShapeOption,
    with_session_options,
)
from clarinet.cli.terminal import out, print_table, progress


@with_session_options
def profile(
    model: ModelArgument,
    html: Annotated[
        Path | None, typer.Option(help="Write a report with a timeline and a roofline plot.")
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(help="Write a trace for Perfetto or Chrome.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many kernels to print.")] = 20,
    runs: RunsOption = 11,
    inputs: InputOption = None,
    shapes: ShapeOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Time each kernel of a model on the device."""
    from clarinet import tools
    from clarinet.cli.inputs import feed_for
    from clarinet.tools.files import write_file
    from clarinet.tools.profiling.page import KernelTime

    with progress():
        feed = feed_for(model, inputs, shapes)
        found = tools.profile(model, feed, runs=runs, **options)
        if trace:
            write_file(trace, found.to_trace())
        if html:
            write_file(html, found.to_html(Path(model).name))
    if as_json:
        print(found.to_json())
        return

    def row(x: KernelTime) -> tuple[str, ...]:
        share = x.microseconds / (found.microseconds or 1)
        rates = f"{x.gflops:.1f}", f"{x.gbps:.1f}"
        return f"{x.microseconds:.1f}", f"{share:.1%}", *rates, x.kernel, x.label if x.nodes else ""

    slowest = sorted(found.kernels, key=lambda x: -x.microseconds)[:top]
    unit = "us" if out.options.ascii_only else "µs"
    print_table((unit, "share", "GFLOP/s", "GB/s", "kernel", "nodes"), map(row, slowest), numbers=4)
    total = f"{len(found.kernels)} kernels take {found.microseconds / 1e3:.3f} ms"
    out.print(f"\n{total} on {found.device}, in {found.precision}", soft_wrap=True)
