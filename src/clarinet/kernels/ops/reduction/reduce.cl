% from "ops/reduction/cooperative.cl" import accumulate, declare_task, all_reduce, reduce_row with context
% from "ops/prologue.cl" import load with context
// Cooperative tree reduction. {{ items_per_task }} work-items make one output if the reduced axis is innermost, with
// vectors along that axis; otherwise they make one vector of outputs.
{{ signature }}
{
    {{ constants }}
    % if along_rows
    {{ declare_task(register_type(x.dtype), ranks_adjacent=True) }}
    const int row = task, column = 0;

    {{ reduce_row("total", combine, neutral) }}
    % else
    {{ declare_task(x.type, ranks_adjacent=False) }}
    {{ unravel("task", ["row", "column"], ["vectors"], [1, x.width]) }}

    % call accumulate("total", combine, neutral, 1)
        {{ load("term", "row", "i", "column") }}
    % endcall
    {{ all_reduce("total", combine, x.width, ranks_adjacent=False) }}
    % endif

    if (is_active && rank == 0) {
        % if is_mean
        total /= ({{ register_type(x.dtype) }}){{ "max(length, 1)" if may_trap else "length" }};
        % endif
        {{ out.store("total", "row", "column") }}
    }
}
