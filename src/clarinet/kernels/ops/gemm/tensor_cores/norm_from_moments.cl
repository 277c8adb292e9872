{# The start and the end of a product after a deferred norm. Four lanes share a row's moments, two blocks at a time. #}
% import "ops/gemm/tensor_cores/epilogue_sliced.cl" as sliced with context
% from "ops/gemm/tensor_cores/norm_moments.cl" import shift with context
% set lane_rows, rounds = range(tile.warp_rows // 8), range((blocks + 7) // 8)

{# Runs the body with the mean and the squares of each of the lane's blocks of row r, and whether it exists. #}
% macro for_each_block(r)
    % for n in rounds
    %   for pair in ("lo", "hi")
    %     set block = "moments%d_%d.%s" % (r, n, pair)
    %     set left = blocks - 8 * n - loop.index0
    {{ caller(block ~ ".x", block ~ ".y", "true" if left > 6 else "2 * (lane %% 4) < %d" % left, "%d.%s" % (n, pair)) }}
    %   endfor
    % endfor
% endmacro

% macro add_across_lanes(name)
    {{ name }} += shuffle_xor({{ name }}, 1);
    {{ name }} += shuffle_xor({{ name }}, 2);
% endmacro

{# Chan's way, which does not cancel. Declares `mean<r>`, and sets the row's scale. #}
% macro merge_moments(r)
    float mean{{ r }} = 0, squares{{ r }} = 0;
    % if centers
    %   call(mean, squares, exists, _) for_each_block(r)
    if ({{ exists }}) mean{{ r }} += {{ mean }};
    %   endcall
    {{ add_across_lanes("mean%d" % r) }}
    mean{{ r }} *= 1.0f / {{ blocks }};
    % endif
    % call(mean, squares, exists, _) for_each_block(r)
    if ({{ exists }}) squares{{ r }} += {{ squares }} + 32 * ({{ mean }} - mean{{ r }}) * ({{ mean }} - mean{{ r }});
    % endcall
    {{ add_across_lanes("squares%d" % r) }}
    scales[{{ r }}] = rsqrt(squares{{ r }} * (1.0f / {{ 32 * blocks }}) + {{ epsilon }});
% endmacro

{# Starts the sums with what the blocks' shifts and the row's mean contribute. That is a shallow product in tf32. #}
% macro make_up_for_shifts()
    % for r in lane_rows
    float2 {{ numbered("rest%d_" % r, rounds | length) | join(", ") }};
    %   call(mean, squares, exists, place) for_each_block(r)
    rest{{ r }}_{{ place }} = {{ exists }} ? {{ shift(mean, squares) }} - mean{{ r }} : 0;
    %   endcall
    % endfor
    % for n in rounds
    %   for i in range(tile.warp_rows // 16)
    %     set upper, lower = "rest%d_%d" % (2 * i, n), "rest%d_%d" % (2 * i + 1, n)
    %     for j in range(tile.warp_columns // 8)
    sums[{{ i }}][{{ j }}] = mma_float(as_uint4((float4)({{ upper }}.lo, {{ lower }}.lo, {{ upper }}.hi, {{ lower }}.hi)), as_uint2(by_block{{ j }}_{{ n }}), sums[{{ i }}][{{ j }}]);
    %     endfor
    %   endfor
    % endfor
% endmacro

{# In the work-groups that follow those of the tiles, each warp stores the norm of one row. #}
% macro store_norm()
    % set vectors = range((blocks + 7) // 8)
    const int row = ((int)get_group_id(0) - tiles_down * tiles_across) * {{ group_size // 32 }} + item / 32;
    wait_for_inputs();
    if (row >= rows) return;
    % for n in vectors
    const int column{{ n }} = min({{ 256 * n }} + 8 * lane, {{ 32 * blocks - 8 }});
    float8 value{{ n }} = {{ source.load("row", "column%d" % n) }};
    % endfor
    % for n in rounds
    const float4 moments0_{{ n }} = {{ moments.load("row", "%d + 4 * (lane %% 4)" % (16 * n)) }};
    % endfor
    float scales[1];
    {{ merge_moments(0) }}
    % for n in vectors
    {{ affine.apply("(value%d - mean0) * scales[0]" % n, "row", "column%d" % n, then="value%d = result;" % n) }}
    % endfor
    % for n in vectors
    if ({{ 256 * n }} + 8 * lane < {{ 32 * blocks }}) {
        {{ normalized.store("value%d" % n, "row", "column%d" % n) | join("\n") }}
    }
    % endfor
% endmacro

% macro load_constants()
    % if stores_norm
    if (group > 0) {
        {{ store_norm() }}
        return;
    }
    % endif
    % for j in range(tile.warp_columns // 8) if centers
    %   set column = "min(first_column + shuffled(warp_column + %d + lane / 4), columns - 1)" % (8 * j)
    %   for n in rounds
    const float2 by_block{{ j }}_{{ n }} = slice == 0 ? {{ by_block.load(column, "%d + 2 * (lane %% 4)" % (8 * n)) }} : 0;
    %   endfor
    % endfor
% endmacro

{# These loads come before the input's fetches, so that the work on them is done while those are under way. #}
% macro load_inputs()
    % for r in lane_rows
    %   set row = "mirrored(first_row + warp_row + %d + lane / 4, rows)" % (8 * r)
    %   for n in rounds
    const float4 moments{{ r }}_{{ n }} = slice == 0 ? {{ moments.load(row, "%d + 4 * (lane %% 4)" % (16 * n)) }} : 0;
    %   endfor
    % endfor
% endmacro

% macro begin()
    {{ sliced.begin() }}
% endmacro

% macro start_sums()
    float scales[{{ lane_rows | length }}];
    if (slice == 0) {
        % for r in lane_rows
        {{ merge_moments(r) }}
        % endfor
        {{ make_up_for_shifts() if centers }}
    }
% endmacro

{# A row's scale reaches its work-items through the padding of the first slice's sums. #}
% macro leave_scales()
    if (slice == 0 && warp_column == 0 && lane % 4 == 0) {
        % for r in lane_rows
        partials[0][warp_row + {{ 8 * r }} + lane / 4][{{ tile.columns }}] = scales[{{ r }}];
        % endfor
    }
% endmacro

% macro store()
    {{ sliced.leave_sums(also=leave_scales()) }}
    % for n in sliced.shares
    {{ sliced.store_share(n, "total * partials[0][own_row + %d][%d]" % (n * sliced.down, tile.columns)) }}
    % endfor
% endmacro
