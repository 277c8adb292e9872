% from "ops/reduction/cooperative.cl" import declare_task, for_each_held, hold_row, reduce_row with context
% from "ops/reduction/moments.cl" import moments_of_parts, moments_of_row with context
// {{ {"standardize": "Layer norm", "root_mean_square": "RMS norm", "softmax": "Softmax"}.get(kind, "Log-softmax") }} by cooperative reductions. {{ items_per_task }} work-items take a row: a pass for each statistic
// and one to write it, with vectors along the row.
{{ signature }}
{
    {{ constants }}
    % set scalar = register_type(x.dtype)
    {{ declare_task(scalar, ranks_adjacent=True) }}
    {{ hold_row() }}

    % if kind in ("standardize", "root_mean_square")
    {{ moments_of_parts() if parts > 1 else moments_of_row() }}
    const {{ scalar }} scale = rsqrt(squares / {{ "(%d * length)" % parts if parts > 1 else "length" }} + {{ epsilon }});
    %   set normalized = "(value - center) * scale"
    % else
    {{ reduce_row("peak", "at_least" if kept else "maximum", "-INFINITY") }}
    %   if kept
    // That peak is no NaN, but the total will be. The first powers are kept, so as to take them only once.
    {{ x.type }} powers[{{ kept }}];
    {{ reduce_row("total", "add", "0", "powers[min(i / %d, %d)] = exp(value - peak)" % (x.width, kept - 1), fill="-INFINITY") }}
    const float scale = 1 / total;
    %     set normalized = "(i < %d ? powers[i / %d] : exp(value - peak)) * scale" % ((kept - 1) * x.width, x.width)
    %   elif kind == "softmax"
    {{ reduce_row("total", "add", "0", "exp(value - peak)", fill="-INFINITY") }}
    %     set normalized = "exp(value - peak) / total"
    %   else
    // Leave out the peak's own 1, which would swallow a tiny rest.
    const {{ x.type }} zero = 0, one = 1;
    {{ reduce_row("rest", "add", "0", "value - peak == 0 ? zero : exp(value - peak)", fill="-INFINITY") }}
    {{ reduce_row("ties", "add", "0", "value - peak == 0 ? one : zero", fill="-INFINITY") }}
    const {{ scalar }} log_total = log1p(rest + (ties - 1));
    %     set normalized = "value - peak - log_total"
    %   endif
    % endif

    % if held
    if (is_active) {
        % call for_each_held()
            {{ out.store(normalized, "task", "i") }}
        % endcall
    }
    % else
    for (int i = rank * {{ x.width }}; is_active && i < length; i += {{ items_per_task * x.width }}) {
        const {{ x.type }} value = {{ x.load("task", "i") }};
        {{ out.store(normalized, "task", "i") }}
    }
    % endif
}
