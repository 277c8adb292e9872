% from "ops/reduction/cooperative.cl" import declare_task, for_each_held, held_at with context
% from "ops/reduction/moments.cl" import moments_of_row with context
// The end of a product with split-K, and the norm after it. {{ items_per_task }} work-items add up the parts of a row, apply the
// product's epilogue, and keep the row in registers for their cooperative reductions.
{{ signature }}
{
    {{ constants }}
    {{ declare_task("float", ranks_adjacent=True) }}
    % for n in range(held)
    const int i{{ n }} = {{ held_at(n) }};
    {{ x.type }} row{{ n }} = 0;
    % endfor
    % if not spills_arrays
    #pragma unroll
    % endif
    for (int split = 0; split < splits; split++) {
        % for n in range(held)
        row{{ n }} += {{ x.load("split", "task", "i%d" % n) }};
        % endfor
    }
    % for n in range(held)
    {{ maps.apply("row%d" % n, "task", "i%d" % n, then="row%d = result;" % n) }}
    % endfor

    {{ moments_of_row() }}
    const float scale = rsqrt(squares / length + {{ epsilon }});
    if (is_active) {
        % call for_each_held()
            {{ sums.store("value", "task", "i") | join("\n") }}
            {{ out.store("(value - center) * scale", "task", "i") }}
        % endcall
    }
}
