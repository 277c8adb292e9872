% from "teams.cl" import join_team, own_stretch, combine_earlier_members with context
% set neutral = 0 if combine == "add" else 1
% macro take_in(total, column)
    const {{ x.type }} value = {{ x.load("row", "i", column) }};
    {{ total }} = {{ operation(combine, [total, "value"], x.dtype, x.width) }};
% endmacro
// A running sum or product. A team of {{ team_size }} takes {{ span }} vectors of columns, and each member a stretch
// of their length, for which it first finds out what comes before.
{{ signature }}
{
    {{ constants }}
    {{ join_team(x.type, members_adjacent) }}
    {{ unravel("task", ["row", "column"], ["spans"], [1, span * x.width]) }}
    {{ own_stretch(1) }}

    {{ x.type }} totals[{{ span }}] = { {% for _ in range(span) %}({{ x.type }})({{ neutral }}), {% endfor %}};
    % if team_size > 1
    for (int i = start; i < end; i++) {
        {{ take_in("totals[0]", "column") }}
    }
    {{ combine_earlier_members("totals[0]", combine, neutral, x.width, x.dtype) }}
    % endif

    for (int i = start; i < end && is_active; i++)
    for (int v = 0; v < {{ span }}; v++) {
        const int at = column + v * {{ x.width }};
        if (v && at >= columns) break;
        {{ take_in("totals[v]", "at") }}
        {{ out.store("totals[v]", "row", "i", "at") }}
    }
}
