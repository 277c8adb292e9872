% include "codegen/library_pointers.cl"

#ifndef HAS_PERSISTENT_KERNEL
#define HAS_PERSISTENT_KERNEL
// It has no prelude, without which PoCL may call `clamp` out of line.
static inline int within(int x, int low, int high) { return x < low ? low : x > high ? high : x; }

static inline void run_items(global const Step *step, int first, int end, int round, global uchar **buffers)
{
    global const Address *library = CONTENT(Address, step);
    ((Library)((ulong)library->high << 32 | library->low))(step, first, end, round, buffers);
}

// Whether another core brings `counter` to `goal` within so many looks, each some 30 ns apart.
static inline bool reaches(global long *counter, long goal, long looks)
{
    while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) < goal) {
        if (--looks == 0) return false;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#else
        for (volatile int i = 0; i < 16; i++) {}
#endif
    }
    return true;
}

// A worker that comes late would find the flag of a later round, so the first to come notes what it finds.
// `verdict` is twice the number of rounds that may run, and one more once the loop has ended.
static inline bool goes_on(global long *verdict, long turn, global const uchar *flag)
{
    long known = __atomic_load_n(verdict, __ATOMIC_ACQUIRE);
    if (known == 2 * turn) {
        const long found = known + (__atomic_load_n(flag, __ATOMIC_RELAXED) ? 2 : 1);
        if (__atomic_compare_exchange_n(verdict, &known, found, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) known = found;
    }
    return known / 2 > turn;
}
#endif

// All rounds of one of the loops, on this core alone and so without a barrier.
static void run_loop_KERNEL_NAME(global const Loops *loops, int index, int2 rounds, global uchar **buffers)
{
    global const Loop *loop = CONTENT(Loop, loops);
    while (index--) loop = NEXT(Loop, loop);
    const bool has_flag = loop->flag.buffer >= 0;
    if (!has_flag) rounds = (int2)(0, loop->limit);
    for (int round = rounds.x; round < rounds.y; round++) {
        if (has_flag && !buffers[loop->flag.buffer][OFFSET(loop->flag, round)]) break;
        global const Step *step = CONTENT(Step, loop);
        for (int i = 0; i < loop->steps; i++, step = NEXT(Step, step)) {
            run_items(step, 0, step->items, round, buffers);
        }
    }
}

// A step is cut into chunks, of which each worker has a partition. It takes those first, and then steals
// what the others have left. So it only ever waits for a chunk that is being worked on, and no worker depends
// on another's being started. Of serial loops, each is a chunk. The counters go on from one turn to the next.
// It is false if the step takes milliseconds more, as the core is then better given up.
static __attribute__((noinline)) bool share_KERNEL_NAME(global const Step *step, global long *finished, long turn, int2 rounds, int worker, int workers, global uchar **buffers)
{
    const int items = step->items, group_size = step->group_size;
    const bool is_serial = step->routine < 0;
    if (workers == 1 && !is_serial) { // A tiny model would feel the atomics.
        run_items(step, 0, items, rounds.x, buffers);
        return true;
    }
    // A work-group is a fair amount of work, whatever the kernel.
    const int even = items / (workers * {{ chunks_in_a_partition }});
    const int chunk_size = is_serial ? 1 : within(even, group_size < 8 ? 1 : group_size / 8, 2 * group_size);
    const int chunks = (items + chunk_size - 1) / chunk_size;
    const long goal = (turn + 1) * chunks;
    for (int visit = 0; visit < workers; visit++) {
        // Its owner has the data in its cache, so give it a moment.
        if (visit == 1 && reaches(finished, goal, 16)) return true;
        const int owner = (worker + visit) % workers;
        const int first = ((long)chunks * owner + workers - 1) / workers;
        const int count = ((long)chunks * (owner + 1) + workers - 1) / workers - first;
        global long *taken = finished + (owner + 1) * {{ line }};
        long next = __atomic_load_n(taken, __ATOMIC_RELAXED), done = 0;
        while (next < (turn + 1) * count) {
            // Guided self-scheduling, since each atomic waits for the core's stores. The last shares are small.
            const int share = is_serial ? 1 : ((turn + 1) * count - next + {{ shares - 1 }}) / {{ shares }};
            if (!__atomic_compare_exchange_n(taken, &next, next + share, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) continue;
            const int id = (first + next - turn * count) * chunk_size;
            if (is_serial) {
                run_loop_KERNEL_NAME((global const Loops *)step, id, rounds, buffers);
            } else {
                run_items(step, id, id + share * chunk_size, rounds.x, buffers);
            }
            next += share;
            done += share;
        }
        if (done) __atomic_fetch_add(finished, done, __ATOMIC_RELEASE);
    }
    // The steps after a long sequence need this core again, so each round adds to its patience.
    const long more = is_serial ? within(CONTENT(Loop, step)->limit, 0, INT_MAX) * 1024L : 0;
    return reaches(finished, goal, (1 << 18) + more);
}

// Apart from the kernel, of which PoCL compiles three copies.
static __attribute__((noinline)) void work_KERNEL_NAME(global const int *header, global long *counters, int first_round, int end_round, int worker, int workers, global uchar **buffers)
{
    const int length = header[0], steps = header[1];
    // Each counter has a cache line. A step has one for each partition, and one for finished chunks.
    const int pitch = (workers + 1) * {{ line }};

    global long *own = counters + pitch;
    global const Step *row = (global const Step *)(header + 2), *end = (global const Step *)(header + 2 + length);
    for (bool stays = true; stays && row < end; row = NEXT(Step, row)) {
        global const Loops *loops = (global const Loops *)row;
        global long *verdict = own;
        if (row->routine >= 0 || loops->is_serial) {
            stays = share_KERNEL_NAME(row, own, 0, (int2)(first_round, end_round), worker, workers, buffers);
        }
        own += pitch;
        if (row->routine >= 0) continue;
        global const Loop *loop = CONTENT(Loop, loops);
        for (int index = 0; index < loops->count; index++, own += loop->steps * pitch, loop = NEXT(Loop, loop)) {
            const bool has_flag = loop->flag.buffer >= 0;
            const int first = has_flag ? first_round : 0, last = has_flag ? end_round : loop->limit;
            for (int round = first; stays && !loops->is_serial && round < last; round++) {
                if (has_flag && !goes_on(verdict, round - first, buffers[loop->flag.buffer] + OFFSET(loop->flag, round))) break;
                global const Step *step = CONTENT(Step, loop);
                for (int i = 0; stays && i < loop->steps; i++, step = NEXT(Step, step)) {
                    stays = share_KERNEL_NAME(step, own + i * pitch, round - first, (int2)(round), worker, workers, buffers);
                }
            }
        }
    }

    if (__atomic_add_fetch(counters, 1, __ATOMIC_ACQ_REL) == workers) {
        for (int i = 0; i < (steps + 1) * pitch; i += {{ line }}) counters[i] = 0;
    }
}

// Persistent kernel with work stealing. It runs the steps in `table`, with one work-item for each core. If
// they are a loop's body, they run for `first_round`. A loop with a flag runs from there up to `end_round`.
__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void KERNEL_NAME(
    global const int *table, const int table_offset,
    global long *counters, const int counters_offset,
    % for i in range(slots)
    global uchar *buffer{{ i }}, const int offset{{ i }},
    % endfor
    const int first_round, const int end_round)
{
    global uchar *buffers[] = {
        % for i in range(slots)
        buffer{{ i }} + offset{{ i }},
        % endfor
    };
    global const int *header = (global const int *)((global const uchar *)table + table_offset);
    // After the rows come this launch's first worker and the number of all, as the calling thread may be one.
    global const int *crew = header + 2 + header[0];
    work_KERNEL_NAME(header, counters, first_round, end_round, crew[0] + get_global_id(0), crew[1], buffers);
}
