{# A team is the `team_size` work-items that share one of the kernel's `tasks`. #}

{# Declares `task`, `member` and `is_active`. Whichever of team and member varies fastest among
   neighbouring work-items should be the one that varies fastest in memory. #}
% macro join_team(type, members_adjacent)
    % set teams = group_size // team_size
    % if team_size == 1
    const int task = get_global_id(0), member = 0;
    const bool is_active = task < tasks;
    if (!is_active) return;
    % else
    const int item = get_local_id(0);
    % if members_adjacent
    const int member = item % {{ team_size }}, team = item / {{ team_size }}, member_gap = 1;
    % else
    const int member = item / {{ teams }}, team = item % {{ teams }}, member_gap = {{ teams }};
    % endif
    const bool is_active = get_group_id(0) * {{ teams }} + team < tasks;
    local {{ type }} shares[{{ group_size }}];
    // Spare teams have to reach the barriers, so they repeat the last task.
    const int task = min((int)get_group_id(0) * {{ teams }} + team, tasks - 1);
    % endif
% endmacro

{# Combines each member's `variable`, and leaves the result in all of them. #}
% macro combine_members(variable, combine, width, shares="shares", dtype=x.dtype)
    % if team_size > 1
    {{ shares }}[item] = {{ variable }};
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = {{ team_size // 2 }}; reach > 0; reach /= 2) {
        if (member < reach) {
            const {{ register_type(dtype, width) }} mine = {{ shares }}[item], theirs = {{ shares }}[item + reach * member_gap];
            {{ shares }}[item] = {{ operation(combine, ["mine", "theirs"], dtype, width) }};
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    {{ variable }} = {{ shares }}[item - member * member_gap];
    barrier(CLK_LOCAL_MEM_FENCE);
    % endif
% endmacro

{# Declares `name` as the combination of the body's `term` for this member's `i` up to `length`.
   It goes in blocks: added one by one, millions of terms would vanish in their own sum. #}
% macro accumulate(name, combine, neutral, step)
    % set stride = team_size * step
    {{ x.type }} {{ name }} = {{ neutral }};
    for (int start = member * {{ step }}; start < length; start += {{ 1024 * stride }}) {
        {{ x.type }} block = {{ neutral }};
        const int end = start + min(length - start, {{ 1024 * stride }});
        for (int i = start; i < end; i += {{ stride }}) {
            {{ caller() }}
            block = {{ operation(combine, ["block", "term"], x.dtype, x.width) }};
        }
        {{ name }} = {{ operation(combine, [name, "block"], x.dtype, x.width) }};
    }
% endmacro

{# Declares `name` as the combination of `term`, an expression of `value`, over row `task` of x.
   Lanes past the row's end hold `fill`, which `term` has to turn into `neutral`. #}
% macro reduce_row(name, combine, neutral, term="value", fill=None)
    {{ register_type(x.dtype) }} {{ name }};
    {
        % call accumulate("lanes", combine, neutral, x.width)
            const {{ x.type }} value = {{ x.load("task", "i", fill=fill or neutral) }};
            const {{ x.type }} term = {{ term }};
        % endcall
        const {{ x.type }} lanes{{ x.width }} = lanes;
        % for n in (8, 4, 2, 1) if n < x.width
        const {{ register_type(x.dtype, n) }} lanes{{ n }} = {{ operation(combine, ["lanes%d.lo" % (2 * n), "lanes%d.hi" % (2 * n)], x.dtype, n) }};
        % endfor
        {{ name }} = lanes1;
    }
    {{ combine_members(name, combine, 1) }}
% endmacro

{# Declares `start` and `end`: this member's share of `length`, in one piece of whole steps. #}
% macro own_stretch(step)
    const int stretch = (length + {{ team_size * step - 1 }}) / {{ team_size * step }} * {{ step }};
    const int start = min(member * stretch, length), end = min(start + stretch, length);
% endmacro

{# Replaces each member's `variable` by the combination of those of the members before it. #}
% macro combine_earlier_members(variable, combine, neutral, width, dtype)
    % set type = register_type(dtype, width)
    shares[item] = {{ variable }};
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = 1; reach < {{ team_size }}; reach *= 2) {
        const {{ type }} theirs = member >= reach ? shares[item - reach * member_gap] : ({{ type }})({{ neutral }});
        barrier(CLK_LOCAL_MEM_FENCE);
        shares[item] = {{ variable }} = {{ operation(combine, ["theirs", variable], dtype, width) }};
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    {{ variable }} = member ? shares[item - member_gap] : ({{ type }})({{ neutral }});
% endmacro
