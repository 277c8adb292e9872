"""From a schedule, which refers to tensors and symbolic extents, to an executable."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from clarinet.ir.graph import Graph
from clarinet.ir.loop import Loop
from clarinet.ir.primitives import Fused, Map, producer_of
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import Array
from clarinet.kernels.codegen.emitter import Launch
from clarinet.kernels.codegen.operands import Storage
from clarinet.kernels.codegen.overflow import FLAGS
from clarinet.kernels.codegen.parameters import Pointer
from clarinet.kernels.codegen.persistent import (
    INTS_IN_A_LINE,
    libraries,
    persistent_kernel,
    with_merged_routines,
)
from clarinet.kernels.codegen.rendering import prelude
from clarinet.kernels.targets.profile import Profile
from clarinet.runtime import executable as data
from clarinet.runtime.executable import Executable, Formula, Number, Weights
from clarinet.runtime.megakernel import small_steps
from clarinet.runtime.schedule import Alias, HostStep, LoopStep, ReadStep, Schedule, Step
from clarinet.symbolic import Extent, ShapeEnv, formula_of, is_static, mapped_extents, using_env
from clarinet.symbolic.polynomials import Polynomial

# An arena, and the slabs of small weights, of which earlier executables may have made some.
_SHARED_BUFFERS = 4


def assemble(
    schedule: Schedule,
    graph: Graph,
    env: ShapeEnv,
    profile: Profile,
    overflow_flags: Mapping[tuple[str, ...], int] = {},
    tuning_keys: Iterable[str] = (),
) -> tuple[Executable, Weights]:
    """The last thing to do with `env`, whose guards it takes as they stand."""
    small = small_steps(schedule, profile)
    launches = [step for step in schedule.all_steps() if isinstance(step, Launch)]
    replaced = with_merged_routines(launches, profile)
    replaced |= {id(x): _renamed(x, y.name) for x in launches if (y := small.routines.get(id(x)))}
    assembler = _Assembler(schedule, env, replaced)
    setup, segments, outputs = assembler.segments(
        graph.outputs[len(graph.outputs) - len(schedule.outputs) :]
    )
    outline = assembler.outline(graph)
    formulas = env.formulas_for([], assembler.described.polynomials)

    launches = [replaced.get(id(x), x) for x in launches]
    sources, persistent = {x.name: x.source for x in launches}, None
    if small.routines:
        persistent, source = small.megakernel(_most_buffers(setup, segments, math.inf), profile)
        sources[persistent.kernel] = source
    elif found := libraries(launches, profile):
        name, sources[name], slots = persistent_kernel(
            _most_buffers(setup, segments, data.SMALL_WEIGHT_BYTES)
        )
        sources |= {x.name: x.source for x in found}
        routines = {x.name: x.routines for x in found}
        workers = profile.compute_units
        persistent = data.PersistentKernel(
            name, routines, workers, slots, (workers + 1) * INTS_IN_A_LINE
        )
    executable = Executable(
        len(schedule.inputs),
        outputs,
        setup,
        segments,
        sources,
        prelude(profile),
        persistent,
        tuple(overflow_flags.items()),
        data.Description(formulas, outline, tuple(tuning_keys)),
        *assembler.aliases,
    )
    return executable, lambda key: assembler.weights[key].fold()


def likely_buffers(graph: Graph) -> int:
    """About as many as its persistent kernel will take, from a graph that is not yet scheduled."""
    # What a map reads is mostly a broadcast, which takes little room however large its shape is.
    readers = (x for x in graph.nodes if not isinstance(x.primitive, Map))
    constants = {x for node in readers for x in node.inputs if x.is_constant and x.is_static}
    large = sum(x.numel * x.dtype.itemsize > data.SMALL_WEIGHT_BYTES for x in constants)
    return _SHARED_BUFFERS + len(graph.inputs) + len(graph.outputs) + large


def _renamed(launch: Launch, name: str) -> Launch:
    return replace(launch, name=name, source=launch.source.replace(launch.name, name))


def _most_buffers(setup: data.Block, segments: Sequence[data.Segment], in_slabs: float) -> int:
    """That a block usually needs, or a step in any case. Weights up to `in_slabs` bytes share."""

    def has_own_buffer(memory: data.Memory) -> bool:
        if isinstance(memory, data.Weight):
            return memory.nbytes > in_slabs
        return not isinstance(memory, data.Scratch | data.Flags)

    blocks = [setup, *(segment.block for segment in segments)]
    steps = (x for block in blocks for x in block.all_steps() if isinstance(x, data.KernelStep))
    whole = (_SHARED_BUFFERS + sum(map(has_own_buffer, block.memory)) for block in blocks)
    return max(*whole, *(len(step.memory) for step in steps))


class _Numbers:
    """Collects the results of one set of formulas."""

    def __init__(self) -> None:
        self._indices: dict[Polynomial, int] = {}

    def __call__(self, n: Extent) -> Number:
        if is_static(n):
            return int(n)
        return Formula(self._indices.setdefault(formula_of(n), len(self._indices)))

    @property
    def polynomials(self) -> list[Polynomial]:
        return list(self._indices)


class _Assembler:
    def __init__(self, schedule: Schedule, env: ShapeEnv, replaced: Mapping[int, Launch]) -> None:
        """`replaced` has what some launches have become as routines, by their identities."""
        self._schedule, self._env, self._replaced = schedule, env, replaced
        self.weights: dict[str, Tensor] = {}
        self.described, self._number = _Numbers(), _Numbers()
        self.aliases: list[tuple[data.Alias, ...]] = []

    def segments(
        self, results: Sequence[Tensor]
    ) -> tuple[data.Block, tuple[data.Segment, ...], tuple[data.Output, ...]]:
        schedule = self._schedule
        parts: list[list[Step]] = [[]]
        reads: list[Storage] = []
        for step in schedule.steps:
            if isinstance(step, ReadStep):
                reads.append(step.storage)
                parts.append([])
            else:
                parts[-1].append(step)
        users = Counter(x for steps in (schedule.setup, *parts) for x in _storages(steps))
        handed_over = [x for x, count in users.items() if count > 1 and x.is_computed]
        external = dict.fromkeys([*schedule.inputs, *schedule.outputs, *reads, *handed_over])
        slots = {storage: slot for slot, storage in enumerate(external) if storage is not FLAGS}

        segments, outputs = [], []
        known = len(self._env.sizes) - sum(x.size for x in reads)
        setup = self._block(schedule.setup, slots)
        for stage, steps in enumerate(parts):
            self._number = number = _Numbers() if stage else self._number
            block, read = self._block(steps, slots), None
            if stage < len(reads):
                read = data.Read(slots[reads[stage]], int(reads[stage].size), reads[stage].dtype)
            else:
                outputs = [data.Output(tuple(map(number, x.extents)), x.dtype) for x in results]
                self.aliases = [tuple(map(self._alias, group)) for group in schedule.aliases]
            formulas = self._env.formulas(stage, number.polynomials)
            segments.append(data.Segment(known, formulas, block, read))
            known += read.length if read else 0
        return setup, tuple(segments), tuple(outputs)

    def outline(self, graph: Graph) -> data.GraphOutline:
        makers = {x: position for position, x in enumerate(graph.inputs)}

        def edge(x: Tensor) -> data.Edge:
            return data.Edge(makers[x], x.dtype, tuple(map(self.described, x.extents)))

        nodes = []
        for position, node in enumerate(graph.nodes, start=len(graph.inputs)):
            title = type(producer_of(node.primitive)).__name__
            title += " + Map" * isinstance(node.primitive, Fused)
            edges = tuple(edge(x) for x in dict.fromkeys(node.inputs) if x in makers)
            body = self.outline(node.primitive.body) if isinstance(node.primitive, Loop) else None
            nodes.append(data.NodeOutline(title, node.names, edges, body))
            makers |= dict.fromkeys(node.outputs, position)
        outputs = tuple(edge(x) if x in makers else None for x in graph.outputs)
        return data.GraphOutline(len(graph.inputs), tuple(nodes), outputs)

    def _alias(self, alias: Alias) -> data.Alias:
        numbers = [alias.capacity, alias.place.storage.nbytes]
        if alias.header and alias.saved:
            numbers += [x.index_map.offset * x.dtype.itemsize for x in (alias.header, alias.saved)]
            numbers.append(alias.saved.shape[alias.axis])
        return data.Alias(alias.input, alias.output, alias.axis, *map(self._number, numbers))

    def _block(self, steps: Sequence[Step], slots: Mapping[Storage, int]) -> data.Block:
        positions = {storage: i for i, storage in enumerate(_storages(steps))}
        return data.Block(
            tuple(self._memory(storage, slots) for storage in positions),
            tuple(self._step(step, positions) for step in steps),
        )

    def _memory(self, storage: Storage, slots: Mapping[Storage, int]) -> data.Memory:
        if storage in slots:
            return data.External(slots[storage], self._number(storage.nbytes))
        if storage is FLAGS:
            return data.Flags(FLAGS.nbytes)
        if storage.sizes is not None:
            return data.Table(tuple(map(self._number, storage.sizes)), storage.dtype)
        if storage.content is None:
            return data.Scratch(self._number(storage.nbytes))
        key, image = storage.content.fingerprint(), None
        if storage.is_image:
            height, width, _ = storage.content.shape
            key, image = f"{key}-image", data.Image(height, width, storage.dtype)
        self.weights[key] = storage.content
        return data.Weight(key, int(storage.nbytes), image)

    def _step(self, step: Step, positions: Mapping[Storage, int]) -> data.Step:
        number = self._number
        if isinstance(step, HostStep):
            return self._host_step(step, positions)
        if isinstance(step, LoopStep):
            loops = (
                data.Loop(
                    tuple(self._step(x, positions) for x in loop.steps),
                    None if loop.limit is None else number(loop.limit),
                    self._argument(Pointer(loop.flag, 1, 0), positions) if loop.flag else None,
                )
                for loop in step.loops
            )
            return data.LoopStep(tuple(loops), number(step.is_serial))
        assert isinstance(step, Launch)
        cost, step = self._schedule.costs.get(id(step)), self._replaced.get(id(step), step)
        return data.KernelStep(
            step.name,
            number(step.work_items),
            step.group_size,
            tuple(self._argument(x, positions) for x in step.memory),
            tuple(map(number, step.extents)),
            step.node_names,
            cost and data.Cost(cost[0], *map(self.described, cost[1])),
        )

    def _argument(self, pointer: Pointer, positions: Mapping[Storage, int]) -> data.Argument:
        storage, itemsize, first, is_offset_only = pointer
        if (window := storage.window) is None:
            return data.Argument(positions[storage], itemsize, self._number(first), is_offset_only)
        return data.Argument(
            positions[window.storage],
            itemsize,
            self._number(first + window.start // itemsize),
            is_offset_only,
            self._number(window.stride // itemsize),
            window.alternates,
        )

    def _host_step(self, step: HostStep, positions: Mapping[Storage, int]) -> data.HostStep:
        env, evaluate, index_maps = self._env, step.function, [x.index_map for x in step.inputs]

        def function(stored: Sequence[Array], sizes: Sequence[int]) -> list[Array]:
            def value_of(n: Extent) -> int:
                return env.evaluate(formula_of(n), sizes)

            pairs = zip(index_maps, stored, strict=True)
            with using_env(env):  # The run may be part of another session's trace.
                return evaluate([mapped_extents(x, value_of).apply(y) for x, y in pairs], value_of)

        inputs = (
            (positions[x.storage], self._number(x.storage.size), x.dtype) for x in step.inputs
        )
        outputs = tuple(positions[x] for x in step.outputs)
        return data.HostStep(function, tuple(inputs), outputs, step.node_names, step.reason)


def _storages(steps: Iterable[Step]) -> list[Storage]:
    return list(dict.fromkeys(storage.home for step in steps for storage in step.storages))
