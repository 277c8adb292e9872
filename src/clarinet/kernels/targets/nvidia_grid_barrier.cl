// A barrier across NVIDIA's work-groups, from Volta on. The counters start as zeros, each in its own cache line.
typedef struct { uint poll, gap0[31], arrived, gap1[31], departed; } GridCounters;

static inline uint load_acquire(global uint *counter)
{
    uint value;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
    return value;
}

// Occupancy discovery. A work-group that has not started may never do so while others wait for it, so only those
// that answer a short poll take part. The poll counts them in its low half, and its high half has the count at
// which it was closed early. It gives a work-group's rank and their number, which a latecomer's rank is not below.
static inline int2 join_grid(global GridCounters *counters)
{
    const uint launched = get_num_groups(0), before = atomic_inc(&counters->poll);
    uint poll = before + 1;
    for (int looks = 0; poll < launched; looks++) {
        if (looks == 64) {
            atomic_cmpxchg(&counters->poll, poll, poll << 16 | poll);
            looks = 0;
        }
        poll = load_acquire(&counters->poll);
    }
    return (int2)(before & 0xffff, poll >> 16 ? poll >> 16 : launched);
}

// Whoever leaves last clears the counters for the next launch. Latecomers have to leave too.
static inline void leave_grid(global GridCounters *counters)
{
    if (get_local_id(0) < get_local_size(0) - 1) return;
    uint earlier;
    asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], 1;" : "=r"(earlier) : "l"(&counters->departed) : "memory");
    if (earlier == get_num_groups(0) - 1) {
        counters->poll = counters->arrived = counters->departed = 0;
    }
}

// Publishes what the work-group has stored. It does not wait, and the next wait is another warp's to do.
static inline void arrive(global GridCounters *counters)
{
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == get_local_size(0) - 1) {
        asm volatile("red.release.gpu.global.add.u32 [%0], 1;" :: "l"(&counters->arrived) : "memory");
    }
}

// For one work-item, which a barrier then passes on. The count only grows, so `arrivals` is the sum over all the barriers so far.
static inline void wait_for(global GridCounters *counters, const uint arrivals)
{
    while (load_acquire(&counters->arrived) < arrivals) {}
}

// For `count` work-items, which are whole warps.
static inline void named_barrier(const uint number, const uint count)
{
    asm volatile("barrier.sync %0, %1;" :: "r"(number), "r"(count) : "memory");
}
