// `x` holds the counters and two lists. Each work-group that takes part stores in the first, and then copies
// its neighbour's number to the second. It has as much local memory as a megakernel may.
local int memory[24832];
global GridCounters *counters = (global GridCounters *)x;
global int *stored = x + 96, *seen = stored + get_num_groups(0);
const int item = get_local_id(0);
if (item == 0) vstore2(join_grid(counters), 0, memory);
barrier(CLK_LOCAL_MEM_FENCE);

const int rank = memory[0], count = memory[1];
if (rank < count) {
    if (item == 64) memory[24831 - rank] = rank + 1;
    if (item / 64 == 1) named_barrier(1, 64);
    if (item == 127) stored[rank] = memory[24831 - rank];
    arrive(counters);
    if (item == 32) wait_for(counters, count);
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (item == 0) seen[rank] = stored[(rank + 1) % count];
}
leave_grid(counters);
