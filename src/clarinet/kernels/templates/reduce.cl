% from "teams.cl" import accumulate, join_team, combine_members, reduce_row with context
// A reduction. A team of {{ team_size }} makes one output if the reduced axis is innermost, with
// vectors along that axis; otherwise it makes one vector of outputs.
{{ signature }}
{
    {{ constants }}
    % if along_rows
    {{ join_team(register_type(x.dtype), members_adjacent=True) }}
    const int row = task, column = 0;

    {{ reduce_row("total", combine, neutral) }}
    % else
    {{ join_team(x.type, members_adjacent=False) }}
    {{ unravel("task", ["row", "column"], ["vectors"], [1, x.width]) }}

    % call accumulate("total", combine, neutral, 1)
        const {{ x.type }} term = {{ x.load("row", "i", "column") }};
    % endcall
    {{ combine_members("total", combine, x.width) }}
    % endif

    if (is_active && member == 0) {
        % if is_mean
        total /= ({{ register_type(x.dtype) }})length;
        % endif
        {{ out.store("total", "row", "column") }}
    }
}
