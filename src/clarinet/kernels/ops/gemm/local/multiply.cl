{# A work-item sums blocks of 4 by 4. They lie far apart, so that its neighbours read neighbouring
   vectors of local memory. #}
% from "ops/gemm/multiply_add.cl" import multiply_add with context
% import "ops/gemm/half_sums.cl" as half_sums with context
% import "ops/gemm/weight_offsets.cl" as weight_offsets with context
% set blocks_down, blocks_across = tile.item_rows // 4, tile.item_columns // 4
% set sum = "part%d_%d" if half_run else "sum%d_%d" if spills_arrays else "sums[%d][%d]"

% macro declare_sums()
    % if spills_arrays
    %   for r in range(tile.item_rows)
    {{ weights.type }} {{ numbered("sum%d_" % r, blocks_across, " = 0") | join(", ") }};
    %   endfor
    % else
    {{ weights.type }} sums[{{ tile.item_rows }}][{{ blocks_across }}] = { { ({{ weights.type }})(0) } };
    % endif
    % if has_offsets
    int {{ numbered("row_sum", tile.item_rows, " = 0") | join(", ") }};
    % endif
% endmacro

{# Adds the product of the tiles in the buffer of this `step`. #}
% macro step()
    % if half_run
    {
        // Half multiplies twice as fast, but a longer sum in it would lose too much.
        {{ half_sums.declare_parts(tile.item_rows, blocks_across) }}
        {{ outer_products() }}
        {{ half_sums.add_parts(tile.item_rows, blocks_across) }}
    }
    % else
    {{ outer_products() }}
    % endif
% endmacro

% macro outer_products()
    #pragma unroll
    for (int d = 0; d < {{ tile.depth }}; d++) {
        % for j in range(blocks_across)
        const {{ tile_type }} b{{ j }} = w_tile[step & 1][d][across + {{ j * tile.items_across }}];
        % endfor
        % for i in range(blocks_down)
        const {{ tile_type }} a{{ i }} = x_tile[step & 1][d][down + {{ i * tile.items_down }}];
        %   for r in range(4)
        %     for j in range(blocks_across)
        {{ multiply_add(sum % (4 * i + r, j), "a%d.s%d" % (i, r), "b%d" % j, 4, half_run) }}
        %     endfor
        %     if has_offsets
        {{ weight_offsets.add_to_row_sum(4 * i + r, "a%d.s%d" % (i, r)) }}
        %     endif
        %   endfor
        % endfor
    }
% endmacro

% macro finish()
    % for j in range(blocks_across) if has_offsets
    {{ weight_offsets.make_up(sum, tile.item_rows, j, "first_column + 4 * (across + %d)" % (j * tile.items_across)) }}
    % endfor
    {{ half_sums.check_overflow(tile.item_rows, blocks_across) }}
% endmacro
