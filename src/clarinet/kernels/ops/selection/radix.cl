{# Work-items share the 256 digits, each with so many neighbouring ones. #}
% set digits_per_item = 256 // items_per_task

% macro for_each_own_digit()
    for (int digit = rank * {{ digits_per_item }}; digit < (rank + 1) * {{ digits_per_item }}; digit++) {
        {{ caller() }}
    }
% endmacro

{# Declares `task`, and `rank`, the work-item's number within it. #}
% macro declare_task()
    % if items_per_task > 1
    const int task = get_group_id(0), rank = get_local_id(0);
    % else
    const int task = {{ work_item }}, rank = 0;
    if (task >= tasks) return;
    % endif
% endmacro

% macro synchronize()
    % if items_per_task > 1
    barrier(CLK_LOCAL_MEM_FENCE);
    % endif
% endmacro

{# Replaces `variable` by the sum of those of the lower ranks. All read the same words, so a tree's barriers would save little. #}
% macro exclusive_sum(variable, scratch)
    {{ scratch }}[rank] = {{ variable }};
    {{ synchronize() }}
    {{ variable }} = 0;
    for (int lower = 0; lower < rank; lower++) {{ variable }} += {{ scratch }}[lower];
% endmacro

{# Declares `before`: the sum of `tally` for the digits before this work-item's. It uses the array `sums`. #}
% macro sum_lower_digits(tally)
    int before = 0;
    % if items_per_task > 1
    %   call for_each_own_digit()
        before += {{ tally }};
    %   endcall
    {{ exclusive_sum("before", "sums") }}
    % endif
% endmacro
