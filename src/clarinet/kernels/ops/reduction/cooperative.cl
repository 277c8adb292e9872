{# Cooperative reductions: `items_per_task` work-items of a work-group share each of the kernel's `tasks`. #}
% import "ops/reduction/sub_groups.cl" as sub_groups with context
{# A sub-group takes a turn for each of its tasks, so there should be few. #}
% set by_sub_groups = has_sub_groups and 2 * items_per_task >= wave_size

{# Declares `task`, `is_active`, and `rank`, the work-item's number within its task. Whichever of task and
   rank varies fastest among neighbouring work-items should be the one that varies fastest in memory. #}
% macro declare_task(type, ranks_adjacent)
    % set tasks_per_group = group_size // items_per_task
    % if items_per_task == 1
    const int task = {{ work_item }}, rank = 0;
    const bool is_active = task < tasks;
    if (!is_active) return;
    % else
    const int item = {{ "item_by_sub_groups()" if by_sub_groups else "get_local_id(0)" }};
    % if ranks_adjacent
    const int rank = item % {{ items_per_task }}, local_task = item / {{ items_per_task }}, rank_stride = 1;
    % else
    const int rank = item / {{ tasks_per_group }}, local_task = item % {{ tasks_per_group }}, rank_stride = {{ tasks_per_group }};
    % endif
    const bool is_active = get_group_id(0) * {{ tasks_per_group }} + local_task < tasks;
    local {{ type }} scratch[{{ group_size }}];
    // Spare work-items have to reach the barriers, so they repeat the last task.
    const int task = min((int)get_group_id(0) * {{ tasks_per_group }} + local_task, tasks - 1);
    % endif
% endmacro

{# A reduction of `variable` over the task's work-items, by sub-groups or as a tree. All of them get the result. #}
% macro all_reduce(variable, combine, width, scratch="scratch", dtype=x.dtype, ranks_adjacent=True)
    % if by_sub_groups and ranks_adjacent and width == 1 and combine in sub_groups.kinds and dtype.itemsize <= 4
    {{ sub_groups.all_reduce(variable, combine, items_per_task, scratch, dtype) }}
    % elif has_warp_shuffles and ranks_adjacent and width == 1 and register_type(dtype) == "float" and items_per_task > 1
    {{ butterfly(variable, combine, scratch, dtype) }}
    % elif items_per_task > 1
    {{ scratch }}[item] = {{ variable }};
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int distance = {{ items_per_task // 2 }}; distance > 0; distance /= 2) {
        if (rank < distance) {
            const {{ register_type(dtype, width) }} mine = {{ scratch }}[item], theirs = {{ scratch }}[item + distance * rank_stride];
            {{ scratch }}[item] = {{ operation(combine, ["mine", "theirs"], dtype, width) }};
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    {{ variable }} = {{ scratch }}[item - rank * rank_stride];
    barrier(CLK_LOCAL_MEM_FENCE);
    % endif
% endmacro

{# The same by NVIDIA's shuffles. Only the warps of a task that has several need local memory. #}
% macro butterfly(variable, combine, scratch, dtype)
    #pragma unroll
    for (int distance = 1; distance < {{ [items_per_task, 32] | min }}; distance *= 2) {
        const float theirs = shuffle_xor({{ variable }}, distance);
        {{ variable }} = {{ operation(combine, [variable, "theirs"], dtype, 1) }};
    }
    % if items_per_task > 32
    {{ scratch }}[item] = {{ variable }};
    barrier(CLK_LOCAL_MEM_FENCE);
    {{ variable }} = {{ scratch }}[item - rank];
    #pragma unroll
    for (int other = 32; other < {{ items_per_task }}; other += 32) {
        const float theirs = {{ scratch }}[item - rank + other];
        {{ variable }} = {{ operation(combine, [variable, "theirs"], dtype, 1) }};
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    % endif
% endmacro

{# A work-item may keep `held` vectors of its row, in row0, row1... Those past the end repeat the last. #}
% macro held_at(n)
min(({{ n * items_per_task }} + rank) * {{ x.width }}, length - {{ x.width }})
% endmacro

{# Loads those of row `task`. #}
% macro hold_row()
    % if held
    // The row is short enough to be read only once.
    %   for n in range(held)
    const int i{{ n }} = {{ held_at(n) }};
    const {{ x.type }} row{{ n }} = {{ x.load("task", "i%d" % n) }};
    %   endfor
    % endif
% endmacro

{# Runs the body for each `value` that it keeps, which is at `i`. #}
% macro for_each_held()
    % for n in range(held)
    {
        const int i = ({{ n * items_per_task }} + rank) * {{ x.width }};
        const {{ x.type }} value = row{{ n }};
        if ({{ "i < length" if loop.last else "true" }}) {
            {{ caller() }}
        }
    }
    % endfor
% endmacro

{# Declares `name` as the combination of the body's `term` for this work-item's `i` up to `length`.
   It goes in blocks: added one by one, millions of terms would vanish in their own sum. #}
% macro accumulate(name, combine, neutral, step)
    % set stride = items_per_task * step
    {{ x.type }} {{ name }} = {{ neutral }};
    for (int start = rank * {{ step }}; start < length; start += {{ 1024 * stride }}) {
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
        % if held is defined and held
        {{ x.type }} lanes = {{ neutral }};
        %   call for_each_held()
            const {{ x.type }} term = {{ term }};
            lanes = {{ operation(combine, ["lanes", "term"], x.dtype, x.width) }};
        %   endcall
        % else
        %   call accumulate("lanes", combine, neutral, x.width)
            const {{ x.type }} value = {{ x.load("task", "i", fill=fill or neutral) }};
            const {{ x.type }} term = {{ term }};
        %   endcall
        % endif
        const {{ x.type }} lanes{{ x.width }} = lanes;
        % for n in (8, 4, 2, 1) if n < x.width
        const {{ register_type(x.dtype, n) }} lanes{{ n }} = {{ operation(combine, ["lanes%d.lo" % (2 * n), "lanes%d.hi" % (2 * n)], x.dtype, n) }};
        % endfor
        {{ name }} = lanes1;
    }
    {{ all_reduce(name, combine, 1) }}
% endmacro

{# Declares `start` and `end`: this work-item's partition of `length`, in one piece of whole steps. #}
% macro own_chunk(step)
    const int chunk = (length + {{ items_per_task * step - 1 }}) / {{ items_per_task * step }} * {{ step }};
    const int start = min(rank * chunk, length), end = min(start + chunk, length);
% endmacro

{# Replaces `variable` by the combination of those of the lower ranks, and leaves that with its own in `scratch`. #}
% macro exclusive_scan(variable, combine, neutral, width, dtype, ranks_adjacent=True)
    % if by_sub_groups and ranks_adjacent and width == 1 and combine == "add" and dtype.itemsize <= 4
    {{ sub_groups.exclusive_sum(variable, items_per_task, dtype) }}
    % else
    {{ hillis_steele_scan(variable, combine, neutral, width, dtype) }}
    % endif
% endmacro

% macro hillis_steele_scan(variable, combine, neutral, width, dtype)
    % set type = register_type(dtype, width)
    scratch[item] = {{ variable }};
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int distance = 1; distance < {{ items_per_task }}; distance *= 2) {
        const {{ type }} theirs = rank >= distance ? scratch[item - distance * rank_stride] : ({{ type }})({{ neutral }});
        barrier(CLK_LOCAL_MEM_FENCE);
        scratch[item] = {{ variable }} = {{ operation(combine, ["theirs", variable], dtype, width) }};
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    {{ variable }} = rank ? scratch[item - rank_stride] : ({{ type }})({{ neutral }});
% endmacro
