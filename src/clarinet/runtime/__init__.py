"""From a graph to a plan that replays on a device."""
