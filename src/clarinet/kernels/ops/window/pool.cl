% from "ops/window/sliding.cl" import count_taps, for_each_tap with context
% from "ops/prologue.cl" import load with context
% set rank = window.size | length
// Pooling. A work-item makes one vector of channels of {{ "one pixel" if run == 1 else "%d pixels" % run }}.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    % if run > 1
    %   set o = "o%d" % (rank - 1)
    #pragma nounroll
    for (int {{ o }} = first; {{ o }} < min(first + {{ run }}, {{ row_length }}); {{ o }}++) {
    % endif
    {{ x.type }} pooled = {{ lowest if kind == "max" else 0 }};
    % call for_each_tap(rank)
        if (!is_inside) continue;
        {{ load("value", "image", *numbered("i", rank) + ["channel"]) }}
        pooled = {{ operation("maximum" if kind == "max" else "add", ["pooled", "value"], x.dtype, x.width) }};
    % endcall

    % if kind == "mean"
    {{ count_taps(counted) }}
    pooled /= ({{ register_type(x.dtype) }})taps;
    % endif

    {{ out.store("pooled", "image", *numbered("o", rank) + ["channel"]) }}
    % if run > 1
    }
    % endif
}
