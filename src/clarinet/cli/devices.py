"""`clarinet devices`"""

import logging
import sys
from typing import Annotated

import typer

from clarinet.cli.options import DeviceOption
from clarinet.cli.terminal import out, report, table
from clarinet.errors import DeviceError


def devices(
    check: Annotated[
        bool, typer.Option("--check", help="Test a device's kernels, and print a report.")
    ] = False,
    device: DeviceOption = "auto",
) -> None:
    """List the OpenCL devices, best first."""
    if check:
        _check(device)
    else:
        _list(device)


def _list(wanted: str) -> None:
    from clarinet.opencl import discover
    from clarinet.runtime.device import choose_device

    listing, faults = table("index", "kind", "name", "driver", "memory", "works"), []
    for index, hardware in enumerate(discover()):
        try:
            hardware.open()
            works = "yes"
        except DeviceError as error:
            works = "no"
            faults.append(error)
        memory = f"{hardware.memory / 2**30:.1f} GiB"
        listing.add_row(str(index), hardware.kind, hardware.name, hardware.driver, memory, works)
    if listing.rows:
        out.print(listing)
    default = choose_device(wanted)
    for fault in faults:
        report("warning", fault)
    out.print(f"\nThe {'default' if wanted == 'auto' else 'choice'} is {default.name}.")


def _check(wanted: str) -> None:
    from clarinet.runtime.device import choose_device
    from clarinet.tools import self_test
    from clarinet.tools.recording import hardware_with_kernels

    device = choose_device(wanted)
    for name, value in self_test.facts(hardware_with_kernels(device)):
        print(f"{name:<12}{value}")
    print()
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
