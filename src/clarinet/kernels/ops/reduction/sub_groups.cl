{# Reductions and scans by sub-groups, for tasks that each have `items` neighbouring work-items.

   A sub-group may have any size, so it may hold several tasks, and a task may span several sub-groups. Where the
   two overlap is a piece. `item` counts by sub-groups, and `rank` within a task. #}
% set kinds = {"add": "sum", "maximum": "max", "minimum": "min"}

{# Runs the body for each piece of this sub-group, in which `own` is `variable`, or `neutral` outside it. #}
% macro for_each_piece(variable, neutral, items, dtype)
    % set type = register_type(dtype) if dtype.itemsize == 4 or dtype.kind == "f" else "int"
    % if items == group_size
    {
        const bool is_mine = true;
    % else
    for (int t = item - (int)get_sub_group_local_id(), end = t + (int)get_sub_group_size(); t < end; t = (t | {{ items - 1 }}) + 1) {
        const bool is_mine = t / {{ items }} == item / {{ items }};
    % endif
        const {{ type }} own = is_mine ? {{ variable }} : {{ neutral }};
        {{ caller() }}
    }
% endmacro

{# Runs the body for the last work-item, `last`, of each piece of this task that ends before `end`. #}
% macro for_each_piece_before(end)
    for (int last = (item - rank) / size * size + size - 1; last < {{ end }}; last += size) {
        {{ caller() }}
    }
% endmacro

% macro all_reduce(variable, combine, items, scratch, dtype)
    % set type = register_type(dtype)
    {
        % call for_each_piece(variable, neutral_of(kinds[combine], dtype), items, dtype)
            {{ type }} piece = sub_group_reduce_{{ combine[:3] }}(own);
            % if dtype.kind == "f" and combine != "add"
            if (sub_group_any(own != own)) piece = NAN; // The built-in function would drop it.
            % endif
            if (is_mine) {{ variable }} = piece;
        % endcall
        const int size = get_max_sub_group_size(), final = item - rank + {{ items - 1 }};
        if (size % {{ items }}) {
            {{ scratch }}[item] = {{ variable }};
            barrier(CLK_LOCAL_MEM_FENCE);
            {{ variable }} = {{ scratch }}[final];
            % call for_each_piece_before("final")
                const {{ type }} piece = {{ scratch }}[last];
                {{ variable }} = {{ operation(combine, [variable, "piece"], dtype, 1) }};
            % endcall
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
% endmacro

{# Replaces `variable` by the sum of those of the lower ranks, and leaves that with its own in `scratch`. #}
% macro exclusive_sum(variable, items, dtype)
    % set type = register_type(dtype)
    {
        const {{ type }} term = {{ variable }};
        % call for_each_piece("term", 0, items, dtype)
            const {{ type }} lower = sub_group_scan_exclusive_add(own);
            if (is_mine) {{ variable }} = lower;
        % endcall
        const int size = get_max_sub_group_size();
        scratch[item] = {{ variable }} + term;
        barrier(CLK_LOCAL_MEM_FENCE);
        % call for_each_piece_before("item")
            {{ variable }} += scratch[last];
        % endcall
        barrier(CLK_LOCAL_MEM_FENCE);
        scratch[item] = {{ variable }} + term;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
% endmacro
