"""From a graph to an executable, and from that to plans that replay on a device."""
