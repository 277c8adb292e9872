% include "codegen/steps.cl"

#ifndef HAS_MEGAKERNEL
#define HAS_MEGAKERNEL
% include "targets/nvidia_grid_barrier.cl"

// A buffer that the kernel has been given, and the byte at which its memory starts.
typedef struct { global uchar *buffer; int start; } Slot;
// Some warps of a work-group, which stand in for one of a step's own work-groups.
typedef struct {
    uint index, item, size, barrier_number;
    local uchar *memory;
    global GridCounters *counters;
    uint arrivals;
} VirtualGroup;

// Only its first round has to wait.
static inline void wait_as(const VirtualGroup group)
{
    if (group.arrivals == 0) return;
    if (group.item == 0) wait_for(group.counters, group.arrivals);
    named_barrier(group.barrier_number, group.size);
}

// Hidden, or the compiler would work out every routine's coordinates ahead of the loop over the steps.
static inline uint opaque_local_id(void)
{
    uint item;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(item));
    return item;
}
#endif

#define get_group_id(axis) virtual_group.index
#define get_local_id(axis) virtual_group.item
#define get_global_id(axis) (virtual_group.index * virtual_group.size + virtual_group.item)
#define barrier(flags) named_barrier(virtual_group.barrier_number, virtual_group.size)
#undef wait_for_inputs
#define wait_for_inputs() wait_as(virtual_group)
% for routine in routines
#ifndef HAS_{{ routine.name }}
#define HAS_{{ routine.name }}
{{ routine.source }}

// The step's work-groups go round the multiprocessors first, and then round the seats in each.
% set side_by_side = routine.side_by_side(group_size)
static {{ "inline __attribute__((always_inline))" if inlines else "__attribute__((noinline))" }} void run_{{ routine.name }}(
    global const Operand *operands, const uint groups, const int2 worker, local const Slot *slots, local uchar *memory,
    global GridCounters *counters, uint arrivals)
{
    % for itemsize, _ in routine.operands
    %   set i = loop.index0
    const Slot slot{{ i }} = slots[operands[{{ i }}].buffer];
    const int offset{{ i }} = (uint)slot{{ i }}.start / {{ itemsize }} + operands[{{ i }}].first;
    % endfor
    % for i in range(routine.extents)
    const int extent{{ i }} = ((global const int *)(operands + {{ routine.operands | length }}))[{{ i }}];
    % endfor
    % if not routine.waits_itself
    if (opaque_local_id() == 0) wait_for(counters, arrivals);
    named_barrier(0, {{ group_size }});
    % endif

    const uint seat = opaque_local_id() / {{ routine.group_size }};
    if (seat >= {{ side_by_side }}) return;
    #pragma unroll 1
    for (uint index = worker.x + seat * worker.y; index < groups; index += {{ side_by_side }} * worker.y) {
        const VirtualGroup virtual_group = { index, opaque_local_id() % {{ routine.group_size }}, {{ routine.group_size }}, 1 + seat, memory + seat * {{ routine.local_bytes }}, counters, arrivals };
        {{ routine.name }}(virtual_group{% for _, is_offset_only in routine.operands %}{{ "" if is_offset_only else ", (global void *)slot%d.buffer" % loop.index0 }}, offset{{ loop.index0 }}{% endfor %}{% for i in range(routine.extents) %}, extent{{ i }}{% endfor %});
        % if routine.local_bytes
        barrier(CLK_LOCAL_MEM_FENCE);
        % endif
        arrivals = 0;
    }
}
#endif

% endfor
#undef get_group_id
#undef get_local_id
#undef get_global_id
#undef barrier
#undef wait_for_inputs
#define wait_for_inputs()

// Megakernel. It runs the steps in `table` with a work-group on each multiprocessor, and a barrier across those
// between the steps. A work-group that has no part in a step neither waits for it nor is waited for.
// It has the arguments of a CPU's persistent kernel, but no loops, and so no use for the rounds.
__attribute__((reqd_work_group_size({{ group_size }}, 1, 1)))
kernel void KERNEL_NAME(
    global const uchar *table, const int table_offset,
    global GridCounters *counters, const int counters_offset,
    % for i in range(slots)
    global uchar *buffer{{ i }}, const int offset{{ i }},
    % endfor
    const int first_round, const int end_round)
{
    local uint4 memory[{{ [local_bytes // 16, 1] | max }}] __attribute__((aligned(128)));
    local Slot slots[{{ slots }}];
    local int2 joined;
    if (get_local_id(0) == 0) joined = join_grid(counters);
    if (get_local_id(0) == 32) {  // Arguments cannot be indexed.
        % for i in range(slots)
        slots[{{ i }}].buffer = buffer{{ i }}, slots[{{ i }}].start = offset{{ i }};
        % endfor
    }
    global const int *header = (global const int *)(table + table_offset);
    global const Step *step = (global const Step *)(header + 2), *end = (global const Step *)(header + 2 + header[0]);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int2 worker = joined;  // Its rank, and how many take part.
    uint arrivals = 0;
    #pragma unroll 1
    while (step < end && worker.x < worker.y) {
        global const Step *next = NEXT(Step, step);
        const int groups = (uint)step->items / step->group_size;
        if (worker.x < groups) {
            switch (step->routine) {
                % for routine in routines
                case {{ loop.index0 }}: run_{{ routine.name }}(CONTENT(Operand, CONTENT(Address, step)), groups, worker, slots, (local uchar *)memory, counters, arrivals); break;
                % endfor
            }
            arrive(counters);
        }
        arrivals += min(groups, worker.y);
        step = next;
    }
    leave_grid(counters);
}
