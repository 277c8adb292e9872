{# The tile's sums: sum<r>_<v> for row r and vector v. A small tile has a further accumulator for each
   input of a step, which hides the latency of a multiply-add. #}
% from "ops/gemm/multiply_add.cl" import multiply_add with context
% import "ops/gemm/half_sums.cl" as half_sums with context
% import "ops/gemm/weight_offsets.cl" as weight_offsets with context
% set T = weights.type

% macro declare_sums(r)
    {{ T }} {{ numbered("sum%d_" % r, vectors, " = 0") | join(", ") }};
    % if has_offsets
    int row_sum{{ r }} = 0;
    % endif
    % for k in range(1, x.width) if splits_sums
    {{ T }} {{ numbered("sum%d_" % r, vectors, "_%d = 0" % k) | join(", ") }};
    % endfor
% endmacro

{# Runs the body for the channels of one tap, with the first of each step in `c`. #}
% macro for_each_step(unrolling=0)
    % if half_run
    // Half multiplies twice as fast, but a long sum in it would lose too much.
    for (int start = 0; start < {{ channels }}; start += {{ half_run }}) {
        {{ half_sums.declare_parts(tile_rows, vectors) }}
        for (int c = start; c < min(start + {{ half_run }}, {{ channels }}); c += {{ x.width }}) {
            {{ caller() }}
        }
        {{ half_sums.add_parts(tile_rows, vectors) }}
    }
    % elif unrolling
    // Given a count that it does not know, the compiler's own unrolling runs out of registers.
    #pragma nounroll
    for (int start = 0; start < {{ channels }}; start += {{ unrolling }})
    #pragma unroll
    for (int step = 0; step < {{ unrolling }}; step++) {
        const int c = start + step;
        {{ caller() }}
    }
    % else
    for (int c = 0; c < {{ channels }}; c += {{ x.width }}) {
        {{ caller() }}
    }
    % endif
% endmacro

{# Adds lane k of each row's inputs times the weights that were loaded for it. #}
% macro outer_product(k, height)
    % set name, suffix = "part" if half_run else "sum", "_%d" % k if splits_sums and k else ""
    % for r in range(height)
    %   for v in range(vectors)
    {{ multiply_add("%s%d_%d%s" % (name, r, v, suffix), lane("x%d" % r, k, x.width), "w%d_%d" % (k, v), weights.width, half_run) }}
    %   endfor
    %   if has_offsets
    {{ weight_offsets.add_to_row_sum(r, lane("x%d" % r, k, x.width)) }}
    %   endif
    % endfor
% endmacro

% macro finish()
    % for r in range(tile_rows) if splits_sums
    %   for v in range(vectors)
    sum{{ r }}_{{ v }} += {{ numbered("sum%d_%d_" % (r, v), x.width)[1:] | join(" + ") }};
    %   endfor
    % endfor
    % for v in range(vectors) if has_offsets
    {{ weight_offsets.make_up("sum%d_%d", tile_rows, v, "(panel * %d + %d) * %d" % (vectors, v, weights.width)) }}
    % endfor
    {{ half_sums.check_overflow(tile_rows, vectors) }}
% endmacro
