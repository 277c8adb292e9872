% import "ops/reduction/sub_groups.cl" as sub_groups with context
// Single-work-group fusion of {{ steps | length }} small steps. Each leaves its result in local memory for the next.
{{ signature }}
{
    {{ constants }}
    local {{ word }} spare[{{ group_size }}];
    % if has_sub_groups
    const int item = item_by_sub_groups(), rank = item;
    % else
    const int item = get_local_id(0);
    % endif

    % for step in steps
    %   if step.reduction
    %     set combine, neutral, length = step.reduction
    %     set T = step.x.type
    for (int row = 0; row < {{ step.shape[0] }}; row++) {
        local {{ T }} *scratch = (local {{ T }} *)spare;
        {{ T }} total = {{ neutral }};
        for (int i = item; i < {{ length }}; i += {{ group_size }}) {
            const {{ T }} term = {{ step.x.load("row", "i") }};
            total = {{ operation(combine, ["total", "term"], step.x.dtype, 1) }};
        }
        % if has_sub_groups and combine in sub_groups.kinds and step.x.dtype.itemsize <= 4
        {{ sub_groups.all_reduce("total", combine, group_size, "scratch", step.x.dtype) }}
        % else
        for (int distance = {{ group_size // 2 }}; distance > 0; distance /= 2) {
            if (item >= distance && item < 2 * distance) scratch[item] = total;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (item < distance) {
                const {{ T }} term = scratch[item + distance];
                total = {{ operation(combine, ["total", "term"], step.x.dtype, 1) }};
            }
        }
        % endif
        if (item == 0) {
            {{ step.out.store("total / (%s)%d" % (T, length) if step.kind == "mean" else "total", "row") }}
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    %   else
    %     set at = numbered("o", step.shape | length)
    for (int i = item; i < {{ step.shape | join(" * ") }}; i += {{ group_size }}) {
        {{ unravel("i", at, step.shape[1:]) }}
        % if step.kind == "gather"
        int {% for o in at %}{{ ", " * (not loop.first) }}i{{ loop.index0 }} = {{ o }}{% endfor %};
        %   for axis, indices, extent in step.indices
        i{{ axis }} = clamp(convert_int_sat({{ indices.load(*at) }}), {{ -extent }}, {{ extent - 1 }});
        i{{ axis }} += i{{ axis }} < 0 ? {{ extent }} : 0;
        %   endfor
        % endif
        {{ step.out.store(step.x and step.x.load(*numbered("i", at | length)), *at) }}
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    %   endif
    % endfor
}
