{# Both declare a row's `center`, and the sum of the `squares` of its distances from that. #}
% from "ops/reduction/cooperative.cl" import all_reduce, reduce_row with context
% set scalar = register_type(x.dtype)

% macro moments_of_row()
    % if kind == "standardize"
    {{ reduce_row("center", "add", "0") }}
    center /= length;
    % else
    const {{ scalar }} center = 0;
    % endif
    // Squaring distances from the mean does not cancel, as subtracting the mean's square would.
    {{ reduce_row("squares", "add", "0", "(value - center) * (value - center)", fill="center") }}
% endmacro

% macro moments_of_parts()
    // A task is one of {{ parts }} parts of a row, whose moments add up by Chan's formula.
    {{ scalar }} center = 0, squares = 0;
    % set own = moments.load("(uint)task / %d" % parts, "part", "0")
    for (int part = rank; part < {{ parts }}; part += {{ items_per_task }}) center += ({{ own }}).s0;
    {{ all_reduce("center", "add", 1) }}
    center /= {{ parts }};
    for (int part = rank; part < {{ parts }}; part += {{ items_per_task }}) {
        const {{ scalar }}2 own = {{ own }};
        squares += own.s1 + length * (own.s0 - center) * (own.s0 - center);
    }
    {{ all_reduce("squares", "add", 1) }}
% endmacro
