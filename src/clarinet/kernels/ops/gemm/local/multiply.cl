{# A work-item sums blocks of 4 by 4. They lie far apart, so that its neighbours read neighbouring
   vectors of local memory. #}
% from "ops/gemm/multiply_add.cl" import multiply_add with context
% set blocks_down, blocks_across = tile.item_rows // 4, tile.item_columns // 4
% set sum = "sum%d_%d" if spills_arrays else "sums[%d][%d]"

% macro declare_sums()
    % if spills_arrays
    %   for r in range(tile.item_rows)
    {{ weights.type }} {{ numbered("sum%d_" % r, blocks_across, " = 0") | join(", ") }};
    %   endfor
    % else
    {{ weights.type }} sums[{{ tile.item_rows }}][{{ blocks_across }}] = { { ({{ weights.type }})(0) } };
    % endif
% endmacro

{# Adds the product of the tiles in the buffer of this `step`. #}
% macro step()
    #pragma unroll
    for (int d = 0; d < {{ tile.depth }}; d++) {
        % for j in range(blocks_across)
        const {{ weights.type }} b{{ j }} = w_tile[step & 1][d][across + {{ j * tile.items_across }}];
        % endfor
        % for i in range(blocks_down)
        const {{ weights.type }} a{{ i }} = x_tile[step & 1][d][down + {{ i * tile.items_down }}];
        %   for r in range(4)
        %     for j in range(blocks_across)
        {{ multiply_add(sum % (4 * i + r, j), "a%d.s%d" % (i, r), "b%d" % j, 4) }}
        %     endfor
        %   endfor
        % endfor
    }
% endmacro
