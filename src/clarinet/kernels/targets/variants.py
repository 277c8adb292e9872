"""Other profiles that may suit a GPU better than its family's, which is only a guess."""

from collections.abc import Callable
from dataclasses import replace

from clarinet.kernels.targets.families import MOBILE_GPU
from clarinet.kernels.targets.profile import Profile, WeightLoader


def _in_registers(profile: Profile) -> Profile:
    items = profile.items_to_fill_a_unit or MOBILE_GPU.items_to_fill_a_unit
    return replace(profile, schedule="registers", items_to_fill_a_unit=items)


def _with_loader(loader: WeightLoader, profile: Profile) -> Profile:
    return replace(profile, weight_loader=loader) if profile.schedule == "registers" else profile


def _with_shared_weights(profile: Profile) -> Profile:
    """Register tiles may beat those in local memory only in this way."""
    return _with_loader("shared", _in_registers(profile))


def _with_tile_groups_of(work_items: int, profile: Profile) -> Profile:
    fits = profile.wave_size <= work_items <= profile.max_group_size
    return replace(profile, tile_group_size=work_items) if fits else profile


VARIANTS: dict[str, Callable[[Profile], Profile]] = {
    "command buffers": lambda x: replace(x, replays_commands=x.has_command_buffers),
    "tiles in registers": lambda x: _in_registers(x) if x.schedule == "local" else x,
    "weights in images": lambda x: _with_loader("image", x) if x.max_image_extent else x,
    "weights shared by a wave": _with_shared_weights,
    "more sums": lambda x: replace(x, accumulators=x.accumulators * 2),
    "fewer sums": lambda x: replace(x, accumulators=max(x.accumulators // 2, 4)),
    "tiles in local memory": lambda x: replace(x, schedule="local"),
    "larger groups": lambda x: _with_tile_groups_of(x.tile_group_size * 2, x),
    "smaller groups": lambda x: _with_tile_groups_of(x.tile_group_size // 2, x),
    "more work-items": lambda x: replace(x, items_to_fill_a_unit=x.items_to_fill_a_unit * 4),
    "fewer work-items": lambda x: replace(x, items_to_fill_a_unit=x.items_to_fill_a_unit // 4),
}
"""Each is tried on the best profile so far, which it returns as it is if it does not apply.

The most promising come first, since time may run out.
"""
