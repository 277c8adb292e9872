% from "teams.cl" import join_team, own_stretch, combine_earlier_members with context
% from "sparse.cl" import for_each_odd with context
// Lists the ones of a mask. A team of {{ team_size }} takes a row, and each member a stretch of that.
{{ signature }}
{
    {{ constants }}
    {{ join_team("int", members_adjacent=True) }}
    {{ own_stretch(x.width) }}

    int place = 0;
    % if team_size > 1
    for (int i = start; i < end; i += {{ x.width }}) {
        const {{ x.type }} marks = {{ x.load("task", "i", fill="0") }};
        % call for_each_odd("marks")
            place++;
        % endcall
    }
    {{ combine_earlier_members("place", "add", 0, 1, int32) }}
    % endif
    if (task > 0) place += {{ ends.load("task - 1") }};

    for (int i = start; i < end && is_active; i += {{ x.width }}) {
        const {{ x.type }} marks = {{ x.load("task", "i", fill="0") }};
        % call for_each_odd("marks")
            if ((uint)place >= capacity) return;
            % for field in ["i + n", "task"] + ([sources[0].load("task", "i + n")] if sources else [])
            {{ out.store("(%s)(%s)" % ("float" if sources else "int", field), "place", loop.index0 | string) }}
            % endfor
            place++;
        % endcall
    }
}
