% from "ops/selection/entries.cl" import declare_block, declare_digit, declare_key with context
% from "ops/selection/radix.cl" import declare_task, for_each_own_digit, synchronize with context
// LSD radix sort, the first half of a pass. A work-group of {{ items_per_task }} tallies the digits in a block of a row.
{{ signature }}
{
    {{ constants }}
    {{ declare_task() }}
    {{ declare_block() }}
    % if items_per_task > 1
    local int tally[256];
    % else
    global int *tally = {{ tallies.pointer("task", "0") }};
    % endif

    % call for_each_own_digit()
        tally[digit] = 0;
    % endcall
    {{ synchronize() }}
    for (int i = start + rank; i < end; i += {{ items_per_task }}) {
        {{ declare_key("i") }}
        {{ declare_digit() }}
        {{ "atomic_inc(tally + digit)" if items_per_task > 1 else "tally[digit]++" }};
    }
    % if items_per_task > 1
    {{ synchronize() }}
    %   call for_each_own_digit()
        *({{ tallies.pointer("task", "digit") }}) = tally[digit];
    %   endcall
    % endif
}
