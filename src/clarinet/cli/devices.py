"""`clarinet devices`"""

import logging
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from clarinet.cli.options import DeviceOption, JsonOption
from clarinet.cli.terminal import out, print_table, progress, report, table
from clarinet.errors import DeviceError, InputError

if TYPE_CHECKING:
    from clarinet.tools.device_benchmark.report import DeviceFigures


def devices(
    check: Annotated[
        bool, typer.Option("--check", help="Test a device's kernels, and print a report.")
    ] = False,
    device: DeviceOption = "auto",
    bench: Annotated[
        bool, typer.Option("--bench", help="Time a device beside the CPU, and print a report.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List the OpenCL devices, best first."""
    if check and bench:
        raise InputError("--check and --bench each print a report; give one at a time")
    if as_json and not bench:
        raise InputError("--json goes with --bench")
    if bench:
        _bench(device, as_json=as_json)
    elif check:
        _check(device)
    else:
        _list(device)


def _list(wanted: str) -> None:
    from clarinet.opencl import discover
    from clarinet.runtime.device import choose_device, hardware_of
    from clarinet.runtime.measuring import summary_of_measuring

    listing, faults = table("index", "kind", "name", "driver", "memory", "works"), []
    notes = []
    for index, hardware in enumerate(discover()):
        try:
            hardware.open()
            works = "yes"
            if summary := summary_of_measuring(hardware):
                notes.append(f"{hardware.name}: {summary}.")
        except DeviceError as error:
            works = "no"
            faults.append(error)
        memory = f"{hardware.memory / 2**30:.1f} GiB"
        listing.add_row(str(index), hardware.kind, hardware.name, hardware.driver, memory, works)
    if listing.rows:
        out.print(listing)
    if notes:
        out.print("", *notes, sep="\n", soft_wrap=True)
    default = choose_device(wanted)
    if chosen := hardware_of(default):
        chosen.check()
    for fault in faults:
        report("warning", fault)
    out.print(f"\nThe {'default' if wanted == 'auto' else 'choice'} is {default.name}.")


def _check(wanted: str) -> None:
    from clarinet.runtime.device import choose_device
    from clarinet.tools import self_test
    from clarinet.tools.recording import hardware_with_kernels

    device = choose_device(wanted)
    _print_facts(self_test.facts(hardware_with_kernels(device)))
    # A driver's refusal of the fastest kernels is logged, and belongs in the report.
    logging.getLogger("clarinet").addHandler(logging.StreamHandler(sys.stdout))
    failures = 0
    for check in self_test.CHECKS:
        print(f"{check.name:<26}", end="", flush=True)  # If the driver crashes, this says where.
        passed, remark, seconds = self_test.run_check(check, device)
        print(f"{'ok' if passed else 'FAILED':<8}{seconds:5.1f} s  {remark}", flush=True)
        failures += not passed
    if failures:
        raise DeviceError(f"{failures} of {len(self_test.CHECKS)} checks failed; please report it")
    print(f"\nAll {len(self_test.CHECKS)} checks passed.")


def _bench(wanted: str, *, as_json: bool) -> None:
    from clarinet.tools import benchmark_device

    with progress():
        found = benchmark_device(wanted)
    if as_json:
        print(found.to_json())
    else:
        _print_facts(found.facts.items())
        columns = [_column(x) for x in found.devices]
        labels = dict.fromkeys(label for column in columns for label in column)
        rows = ([label, *(x.get(label, "none") for x in columns)] for label in labels)
        print_table(["", *(x.device for x in found.devices)], rows)
    failures = [f"{x.device}, {k}: {why}" for x in found.devices for k, why in x.failures.items()]
    if failures:
        raise DeviceError(f"some figures are missing; please report it. {'; '.join(failures)}")


def _column(figures: "DeviceFigures") -> dict[str, str]:
    cells = {"driver": figures.driver}
    cells |= {f"peak {name}": f"{x:,.1f} GOP/s" for name, x in figures.gops.items()}
    if figures.gbps:
        cells["bandwidth"] = f"{figures.gbps:,.1f} GB/s"
    if figures.launch_microseconds:
        cells["launch"] = f"{figures.launch_microseconds:.1f} us"
    for x in figures.networks:
        share = f", {x.share_of_peak:.0%} of peak" if x.share_of_peak else ""
        time = f"{x.milliseconds:,.2f} ms in {x.arithmetic}"
        cells[x.network] = f"{time}{share}, error {x.relative_l2:.1g}"
    return cells


def _print_facts(facts: Iterable[tuple[str, str]]) -> None:
    for name, value in facts:
        print(f"{name:<12}{value}")
    print()
