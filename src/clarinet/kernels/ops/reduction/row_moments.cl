% from "ops/reduction/cooperative.cl" import declare_task, hold_row with context
% from "ops/reduction/moments.cl" import moments_of_row with context
// The moments of the parts of long rows, by cooperative reductions. {{ items_per_task }} work-items take a part.
{{ signature }}
{
    {{ constants }}
    {{ declare_task(register_type(x.dtype), ranks_adjacent=True) }}
    {{ hold_row() }}

    {{ moments_of_row() }}
    if (is_active && rank == 0) {
        {{ out.store("(%s)(center, squares)" % register_type(x.dtype, 2), "task", "0") }}
    }
}
