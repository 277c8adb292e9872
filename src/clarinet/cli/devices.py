"""`clarinet devices`"""

from clarinet.cli.terminal import out, report, table
from clarinet.errors import DeviceError


def devices() -> None:
    """List the OpenCL devices, best first."""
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
    default = choose_device("auto")
    for fault in faults:
        report("warning", fault)
    out.print(f"\nThe default is {default.name}.")
