% for name, routine, pointers, extents in routines
#ifndef HAS_{{ name }}
#define HAS_{{ name }}
{{ routine }}

static __attribute__((noinline)) void run_{{ name }}(int first, int end, global uchar **buffers, global const int *arguments)
{
    % for i in range(pointers)
    global void *buffer{{ i }} = buffers[arguments[{{ 2 * i }}]];
    const int offset{{ i }} = arguments[{{ 2 * i + 1 }}];
    % endfor
    % for i in range(extents)
    const int extent{{ i }} = arguments[{{ 2 * pointers + i }}];
    % endfor
    #pragma nounroll
    for (int id = first; id < end; id++) {
        routine_{{ name }}(id{% for i in range(pointers) %}, buffer{{ i }}, offset{{ i }}{% endfor %}{% for i in range(extents) %}, extent{{ i }}{% endfor %});
    }
}
#endif

% endfor
// Persistent kernel with work stealing. It runs the steps in `table`, with one work-item for each core. A
// step is cut into chunks, of which each worker has a partition. It takes those first, and then steals what
// the others have left. So it only ever waits for a chunk that is being worked on, and no worker depends on
// another's being started.
__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void KERNEL_NAME(
    global const int *table, const int table_offset,
    global int *counters, const int counters_offset
    {%- for i in range(slots) %},
    global uchar *buffer{{ i }}, const int offset{{ i }}
    {%- endfor %})
{
    global uchar *buffers[] = {
        % for i in range(slots)
        buffer{{ i }} + offset{{ i }},
        % endfor
    };
    global const int *rows = (global const int *)((global const uchar *)table + table_offset);
    const int worker = get_global_id(0), workers = get_global_size(0), steps = rows[0];
    // Each counter has a cache line. A step has one for each partition, and one for finished chunks.
    const int step_pitch = (workers + 1) * {{ line }};

    global const int *row = rows + 1;
    for (int step = 0; step < steps; step++, row += 4 + row[3]) {
        const int routine = row[0], items = row[1], group_size = row[2];
        // A work-group is a fair amount of work, whatever the kernel.
        const int even = items / (workers * {{ chunks_in_a_partition }});
        const int chunk_size = clamp(even, max(group_size / 8, 1), 2 * group_size);
        const int chunks = (items + chunk_size - 1) / chunk_size;
        global int *finished = counters + (step + 1) * step_pitch;
        for (int turn = 0; turn < workers; turn++) {
            // Its owner has the data in its cache, so give it a moment.
            if (turn == 1 && reaches(finished, chunks, 16)) break;
            const int owner = (worker + turn) % workers;
            const int first = ((long)chunks * owner + workers - 1) / workers;
            const int end = ((long)chunks * (owner + 1) + workers - 1) / workers;
            global int *taken = finished + (owner + 1) * {{ line }};
            int done = 0;
            for (; first + __atomic_load_n(taken, __ATOMIC_RELAXED) < end; done++) {
                const int chunk = first + __atomic_fetch_add(taken, 1, __ATOMIC_RELAXED);
                if (chunk >= end) break;
                const int id = chunk * chunk_size;
                switch (routine) {
                    % for name, _, _, _ in routines
                    case {{ loop.index0 }}: run_{{ name }}(id, id + chunk_size, buffers, row + 4); break;
                    % endfor
                }
            }
            if (done) __atomic_fetch_add(finished, done, __ATOMIC_RELEASE);
        }
        // After milliseconds, the core is better given up. Whoever is still at work carries on.
        if (!reaches(finished, chunks, 1 << 18)) break;
    }

    if (__atomic_add_fetch(counters, 1, __ATOMIC_ACQ_REL) == workers) {
        for (int i = 0; i < (steps + 1) * step_pitch; i += {{ line }}) counters[i] = 0;
    }
}
