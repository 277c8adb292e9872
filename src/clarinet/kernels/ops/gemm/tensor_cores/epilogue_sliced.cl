{# With sliced-K, all warps leave their sums in the ring, and each work-item adds up and finishes an equal share
   of the tile. Such a tile is small, so its time goes on waiting, and the maps' operands are loaded ahead. #}
% from "ops/gemm/tensor_cores/epilogue.cl" import for_each_vector with context
% set width = out.width
% set across = tile.columns // width
% set down = group_size // across
% set shares = range(tile.rows // down)

{# The work-item's shares are at (near_row<n>, near_column), unless they lie outside. #}
% macro locate_shares()
    {{ unravel("item", ["own_row", "own_column"], [across], [1, width]) }}
    const int near_column = min(first_column + own_column, (columns - 1) & -{{ width }});
    % for n in shares
    const int near_row{{ n }} = min(first_row + own_row + {{ n * down }}, rows - 1);
    % endfor
% endmacro

% macro is_inside(n)
first_row + own_row + {{ n * down }} < rows && first_column + own_column < columns
% endmacro

{# The statements `also` may leave more there. #}
% macro leave_sums(also="")
    local {{ sum_type }} (*partials)[{{ tile.rows }}][{{ tile.padded_columns }}] = (local void *)ring;
    barrier(CLK_LOCAL_MEM_FENCE);
    % call for_each_vector()
        local {{ sum_type }}4 *place = (local void *)&partials[slice][warp_row + 8 * r + lane / 4][warp_column + 8 * (j + lane % 4)];
        place[0] = values.lo;
        place[1] = values.hi;
    % endcall
    {{ also }}
    barrier(CLK_LOCAL_MEM_FENCE);
% endmacro

{# Declares the `total` of a share. #}
% macro add_up(n)
    % set piece = [width, 4] | min
    {{ sum_type }}{{ width }} total = 0;
    #pragma unroll
    for (int other = 0; other < {{ tile.slices }}; other++) {
        local const {{ sum_type }}{{ piece }} *place = (local void *)&partials[other][own_row + {{ n * down }}][own_column];
        total += {{ "place[0]" if width == piece else "(%s8)(place[0], place[1])" % sum_type }};
    }
% endmacro

% macro store_share(n, value)
    if ({{ is_inside(n) }}) {
        {{ add_up(n) }}
        {{ out.ahead(n, "group", "near_row%d" % n, "near_column").store(value, "group", "near_row%d" % n, "near_column") }}
    }
% endmacro

% macro begin()
    {{ locate_shares() }}
    % for n in shares
    {{ out.ahead(n, "group", "near_row%d" % n, "near_column").loads }}
    % endfor
% endmacro

% macro store()
    {{ leave_sums() }}
    % for n in shares
    {{ store_share(n, "total") }}
    % endfor
% endmacro
