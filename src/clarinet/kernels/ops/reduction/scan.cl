% from "ops/reduction/cooperative.cl" import declare_task, exclusive_scan with context
% set neutral = 0 if combine == "add" else 1
% macro take_in(total, column)
    const {{ x.type }} value = {{ x.load("row", "i", column) }};
    {{ total }} = {{ operation(combine, [total, "value"], x.dtype, x.width) }};
% endmacro
% macro finish_chunk()
    for (int i = start; i < end && is_active; i++)
    for (int v = 0; v < {{ span }}; v++) {
        const int at = column + v * {{ x.width }};
        if (v && at >= columns) break;
        % set total = "totals[0]" if spills_arrays and span == 1 else "totals[v]"
        {{ take_in(total, "at") }}
        {{ out.store(total, "row", "i", "at") }}
    }
% endmacro
// Prefix scan (reduce-then-scan) of sums or products. {{ items_per_task }} work-items take {{ span }} vectors of columns. In
// each round, each takes a chunk of the rows, for which it first finds out what comes before.
{{ signature }}
{
    {{ constants }}
    {{ declare_task(x.type, ranks_adjacent) }}
    {{ unravel("task", ["row", "column"], ["spans"], [1, span * x.width]) }}

    {{ x.type }} totals[{{ span }}] = { {% for _ in range(span) %}({{ x.type }})({{ neutral }}), {% endfor %}};
    % if items_per_task == 1
    const int start = 0, end = length;
    {{ finish_chunk() }}
    % else
    {{ x.type }} carried = totals[0];
    for (int first = 0; first < length; first += {{ items_per_task }} * chunk) {
        const int start = min(first + rank * chunk, length), end = min(start + chunk, length);
        {{ x.type }} before = {{ neutral }};
        for (int i = start; i < end; i++) {
            {{ take_in("before", "column") }}
        }
        {{ exclusive_scan("before", combine, neutral, x.width, x.dtype, ranks_adjacent) }}
        const {{ x.type }} whole_round = scratch[item + ({{ items_per_task - 1 }} - rank) * rank_stride];
        barrier(CLK_LOCAL_MEM_FENCE);
        totals[0] = {{ operation(combine, ["carried", "before"], x.dtype, x.width) }};
        carried = {{ operation(combine, ["carried", "whole_round"], x.dtype, x.width) }};
        {{ finish_chunk() }}
    }
    % endif
}
