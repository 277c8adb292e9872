% from "teams.cl" import join_team, combine_earlier_members with context
% set neutral = 0 if combine == "add" else 1
% macro take_in(total, column)
    const {{ x.type }} value = {{ x.load("row", "i", column) }};
    {{ total }} = {{ operation(combine, [total, "value"], x.dtype, x.width) }};
% endmacro
% macro finish_stretch()
    for (int i = start; i < end && is_active; i++)
    for (int v = 0; v < {{ span }}; v++) {
        const int at = column + v * {{ x.width }};
        if (v && at >= columns) break;
        {{ take_in("totals[v]", "at") }}
        {{ out.store("totals[v]", "row", "i", "at") }}
    }
% endmacro
// A running sum or product. A team of {{ team_size }} takes {{ span }} vectors of columns. In each round, a member
// takes a stretch of their length, for which it first finds out what comes before.
{{ signature }}
{
    {{ constants }}
    {{ join_team(x.type, members_adjacent) }}
    {{ unravel("task", ["row", "column"], ["spans"], [1, span * x.width]) }}

    {{ x.type }} totals[{{ span }}] = { {% for _ in range(span) %}({{ x.type }})({{ neutral }}), {% endfor %}};
    % if team_size == 1
    const int start = 0, end = length;
    {{ finish_stretch() }}
    % else
    {{ x.type }} carried = totals[0];
    for (int first = 0; first < length; first += {{ team_size }} * stretch) {
        const int start = min(first + member * stretch, length), end = min(start + stretch, length);
        {{ x.type }} before = {{ neutral }};
        for (int i = start; i < end; i++) {
            {{ take_in("before", "column") }}
        }
        {{ combine_earlier_members("before", combine, neutral, x.width, x.dtype) }}
        const {{ x.type }} whole_round = shares[item + ({{ team_size - 1 }} - member) * member_gap];
        barrier(CLK_LOCAL_MEM_FENCE);
        totals[0] = {{ operation(combine, ["carried", "before"], x.dtype, x.width) }};
        carried = {{ operation(combine, ["carried", "whole_round"], x.dtype, x.width) }};
        {{ finish_stretch() }}
    }
    % endif
}
