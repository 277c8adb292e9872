"""Finding out what a device can do by compiling, running and checking it."""

import ctypes
import functools
import hashlib
import sys

import numpy as np

from clarinet.errors import DeviceError
from clarinet.ir.types import INT32, Array
from clarinet.kernels.targets import dot_products, sub_groups
from clarinet.kernels.targets.dot_products import PTX, DotProduct
from clarinet.kernels.targets.profile import Profile
from clarinet.kernels.targets.sub_groups import SubGroups
from clarinet.opencl.context import Context
from clarinet.opencl.faults import driver_errors

_AT_HWCAP = 16


def runs_kernels(context: Context) -> bool:
    return np.array_equal(_run(context, "x[0] += x[1];", np.array([5, 7], INT32)), [12, 7])


def cuts_loops_short(context: Context) -> bool:
    """Whether a loop of 100,000 rounds ends early, without a word."""
    rounds = np.array([0, 100_000], INT32)
    return bool(_run(context, "for (int i = 0; i < x[1]; i++) x[0]++;", rounds)[0] < rounds[1])


def best_dot_product(context: Context, profile: Profile) -> DotProduct:
    if profile.inline_builtins:  # PoCL, whose builds take far longer to start than a probe does.
        _build_those_of_cpus(context, profile)
    # An emulation gives the right sums too, so no probe can tell.
    ranked = sorted(
        dot_products.CANDIDATES, key=lambda x: profile.emulates_signed_dot and not x.adds_128
    )
    known = functools.cache(functools.partial(_known_spellings, context, profile))
    working = (
        dot
        for dot in ranked
        if dot in known(dot.language)
        and all(_computes(context, profile, x) for x in dot.with_wider)
    )
    return next(working, dot_products.PORTABLE)


def best_sub_groups(context: Context, profile: Profile) -> SubGroups | None:
    items = min(64, profile.max_group_size)
    return next((x for x in sub_groups.CANDIDATES if _exchanges(context, x, items)), None)


def has_tensor_cores(context: Context) -> bool:
    """Whether a warp can fetch, load and multiply two matrices, far up in its local memory."""
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 9, (16, 16)).astype(np.float16) for _ in range(2))
    words = np.concatenate([a, b]).view(INT32).ravel()
    templates = "targets/nvidia_tensor_cores.cl", "targets/nvidia_probe.cl"
    helpers, body = (f"\n#if {PTX}\n{_fragment(x)}\n#endif\n" for x in templates)
    try:
        found = _run(context, body, words, helpers, work_items=32)
    except DeviceError:
        return False
    return np.array_equal(found[:128].view(np.float32).reshape(16, 8), a @ b[:8].T)


def has_warpgroups(context: Context) -> bool:
    """Whether a kernel can be reloaded for Hopper, and `wgmma` then gives the right sums."""
    a, b = matrices = np.random.default_rng(0).integers(-9, 9, (2, 64, 64)).astype(np.float16)
    row = np.arange(64)[:, None]
    swizzled = matrices.reshape(2, 64, 8, 8)[:, row, np.arange(8) ^ row % 8]
    body = f"\n#if {PTX}\n{_fragment('targets/nvidia_warpgroups_probe.cl')}\n#endif\n"
    try:
        found = _run(context, body, swizzled.ravel().view(INT32), work_items=128)
    except DeviceError:
        return False
    return np.array_equal(found.reshape(64, 64), a.astype(INT32) @ b.astype(INT32).T)


def has_grid_barrier(context: Context) -> bool:
    """Whether work-groups see what each other has stored, though too many to run at once."""
    groups, size, counters = 1024, 512, 96
    templates = "targets/nvidia_grid_barrier.cl", "targets/nvidia_grid_probe.cl"
    helpers, body = (f"\n#if {PTX}\n{_fragment(x)}\n#endif\n" for x in templates)
    try:
        zeros = np.zeros(counters + 2 * groups, INT32)
        found = _run(context, body, zeros, helpers, size, groups)
    except DeviceError:
        return False
    stored, seen = found[counters:].reshape(2, groups)
    count = np.count_nonzero(stored)
    is_passed_on = count > 1 and np.array_equal(seen[:count], np.roll(stored[:count], -1))
    return bool(is_passed_on and not found[:counters].any())


def _known_spellings(context: Context, profile: Profile, language: str) -> list[DotProduct]:
    """Those whose conditions hold. One build finds them all, where each would take its own."""
    dots = [x for x in dot_products.CANDIDATES if x.language == language]
    try:
        helpers = language + _target(profile)
        holds = _run(context, _spellings_body(language), np.zeros(len(dots), INT32), helpers)
    except DeviceError:  # The driver lacks that version of the language.
        return []
    return [x for x, is_known in zip(dots, holds, strict=True) if is_known]


def _build_those_of_cpus(context: Context, profile: Profile) -> None:
    kernels = _kernel(_spellings_body(""), _target(profile))
    for dot in dot_products.CANDIDATES:
        if dot.native and _is_safe(profile, dot):
            for x in dot.with_wider:
                kernels |= _kernel(*_dot_product_probe(profile, x))
    context.programs.try_to_build(kernels)


def _spellings_body(language: str) -> str:
    dots = (x for x in dot_products.CANDIDATES if x.language == language)
    return "".join(f"\n#if {x.condition}\nx[{i}] = 1;\n#endif\n" for i, x in enumerate(dots))


def _target(profile: Profile) -> str:
    """What tells the compiler of the CPU's instructions, as a prelude does."""
    return _fragment("targets/pocl_avx512.cl") if profile.has_avx512 else ""


def _is_safe(profile: Profile, dot: DotProduct) -> bool:
    """Whether neither the compiler nor the instruction would end the process."""
    if profile.aborts_on_assembly and (dot.cpuid or "__asm__" in dot.source()):
        return False
    return dot.hwcap is None or bool(_hardware_capabilities() >> dot.hwcap & 1)


def _dot_product_probe(profile: Profile, dot: DotProduct) -> tuple[str, str]:
    """Its body and its helpers."""
    # The test keeps a compiler that lacks the spelling from printing errors.
    helpers = f"{_target(profile)}#if {dot.condition}\n{dot.source()}#endif\n"
    body = (
        f"\n#if {dot.condition}\n{_unless_announced(*dot.cpuid) if dot.cpuid else ''}"
        "global int16 *vectors = (global int16 *)x;\n"
        f"vectors[0] = {dot.name}_16((int16)(x[32]), vectors[0], vectors[1]);\n#endif\n"
    )
    return body, helpers


def _computes(context: Context, profile: Profile, dot: DotProduct) -> bool:
    if not _is_safe(profile, dot):
        return False
    words = np.random.default_rng(0).integers(-(2**31), 2**31, 33).astype(INT32)
    a, b = (part.view(dot.element).astype(INT32) for part in (words[32:], words[:16]))
    expected = words[16:32] + b.reshape(16, -1) @ (a + 128 * dot.adds_128)
    body, helpers = _dot_product_probe(profile, dot)
    try:
        return np.array_equal(_run(context, body, words, helpers)[:16], expected)
    except DeviceError:
        return False


def _exchanges(context: Context, form: SubGroups, items: int) -> bool:
    """Whether each sub-group of a work-group sums and broadcasts its own values."""
    values = np.random.default_rng(0).integers(1, 1000, items).astype(INT32)
    body = (
        f"\n#if {form.condition}\nglobal int *mine = x + 4 * item_by_sub_groups();\n"
        "mine[1] = get_max_sub_group_size();\n"
        "mine[2] = sub_group_reduce_add((float)mine[0]);\n"
        "mine[3] = sub_group_broadcast(mine[0], 0);\n#endif\n"
    )
    table = np.pad(values[:, None], ((0, 0), (0, 3))).ravel()
    try:
        _, sizes, sums, firsts = _run(context, body, table, form.source(), items).reshape(-1, 4).T
    except DeviceError:
        return False
    if sizes[0] < 2:  # They are missing, or of no use.
        return False
    groups = np.arange(items) // sizes[0]
    is_summed = np.array_equal(sums, np.bincount(groups, values)[groups])
    return is_summed and np.array_equal(firsts, values[groups * sizes[0]])


def _hardware_capabilities() -> int:
    return int(ctypes.CDLL(None).getauxval(_AT_HWCAP)) if sys.platform == "linux" else 0


def _fragment(template: str) -> str:
    from clarinet.kernels.codegen.rendering import fragment  # Slow to import.

    return fragment(template)


def _unless_announced(subleaf: int, register: str, bit: int) -> str:
    """Statements that return if an x86 CPU lacks an instruction, which would end the process."""
    return (
        f"uint eax = 7, ebx, ecx = {subleaf}, edx;\n"
        '__asm__ volatile("cpuid" : "+a"(eax), "=b"(ebx), "+c"(ecx), "=d"(edx));\n'
        f"if (!({register} >> {bit} & 1)) return;\n"
    )


def _kernel(body: str, helpers: str = "") -> dict[str, str]:
    name = "probe_" + hashlib.sha256((helpers + body).encode()).hexdigest()[:16]
    return {name: f"{helpers}kernel void {name}(global int *x) {{ {body} }}"}


def _run(
    context: Context, body: str, x: Array, helpers: str = "", work_items: int = 1, groups: int = 1
) -> Array:
    """What work-groups of `work_items` that run `body` leave in `x`."""
    ((name, source),) = _kernel(body, helpers).items()
    with driver_errors("run a probe"):
        context.programs.require_probe(name, source)
        buffer, kernel = context.upload(x), context.kernel(name)
        kernel.bind(0, buffer)
        kernel.launcher(groups * work_items, work_items)()
        return context.read(buffer, x.size, INT32)
