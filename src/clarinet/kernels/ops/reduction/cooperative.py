"""Cooperative reductions: how many work-items share one task through local memory or sub-groups."""

from clarinet.ir.types import ceil_div
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.symbolic import Extent, constant_factor, typical

# Work-items that keep a compute unit busy.
_ITEMS_PER_UNIT = 1024
# Neighbouring work-items should read neighbouring vectors: this many fill a cache line.
_ITEMS_PER_LINE = 8
_LONG_TASK = 4096
# What a compute unit could do, in simple operations, while a lone work-group waits for a load.
_LOAD_LATENCY = 25_000
_FEWEST_LOADS_IN_A_PART = 4


def cooperating_items(emitter: Emitter, tasks: Extent, steps: Extent, neighbours: Extent) -> int:
    """Work-items for each task of `steps` loads, so that the device is full and lines are whole."""
    profile = emitter.profile
    if not profile.has_room_to_cooperate:
        return 1
    tasks, steps = typical(tasks), typical(steps)
    neighbours = min(typical(neighbours), _ITEMS_PER_LINE)
    to_fill = ceil_div(profile.compute_units * _ITEMS_PER_UNIT, tasks)
    wanted = max(to_fill, _ITEMS_PER_LINE // neighbours)
    most = profile.max_items_per_task
    if profile.sub_groups and neighbours == 1:  # A whole wave for each task needs no barrier.
        wanted, most = max(wanted, profile.wave_size), max(most, profile.wave_size)
    room = min(profile.group_size, profile.max_group_size) // neighbours
    return 1 << max(min(wanted, steps // 2, room, most), 1).bit_length() - 1


def choose_parts(emitter: Emitter, tasks: Extent, steps: Extent, items_per_task: int) -> int:
    """Into how many equal parts to split long tasks, if they are too few to fill a GPU.

    A further launch then combines the parts.
    """
    profile, loads = emitter.profile, typical(steps) // items_per_task
    if profile.runs_items_in_turn or loads * _LOAD_LATENCY < profile.launch_cost:
        return 1
    to_fill = 2 * profile.compute_units * _ITEMS_PER_UNIT // max(typical(tasks) * items_per_task, 1)
    most, factor = min(to_fill, loads // _FEWEST_LOADS_IN_A_PART), constant_factor(steps)
    parts = next((n for n in range(most, 3, -1) if factor % n == 0), 1)
    return emitter.choose("parts of a row", [parts, 1])


def group_size_for(emitter: Emitter, length: Extent) -> int:
    """0 for the usual one, of which a CPU's core would take a few long tasks all for itself."""
    is_long = emitter.profile.runs_items_in_turn and typical(length) >= _LONG_TASK
    return emitter.profile.tile_group_size if is_long else 0
