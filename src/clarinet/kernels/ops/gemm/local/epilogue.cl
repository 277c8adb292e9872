{# Applies the fused maps to the work-item's sums and stores them. With split-K they are partial. #}
% macro store_vector(sums, r, j)
    const int row = first_row + 4 * (down + {{ r }} / 4 * {{ tile.items_down }}) + {{ r }} % 4;
    const int column = first_column + 4 * (across + {{ j }} * {{ tile.items_across }});
    if (row < rows && column < columns) {
        {{ out.store(sums, "split * groups + group", "row", "column") }}
    }
% endmacro

% macro store()
    % if spills_arrays
    %   for r in range(tile.item_rows)
    %     for j in range(tile.item_columns // 4)
    {
        {{ store_vector("sum%d_%d" % (r, j), r, j) }}
    }
    %     endfor
    %   endfor
    % else
    #pragma unroll
    for (int r = 0; r < {{ tile.item_rows }}; r++) {
        #pragma unroll
        for (int j = 0; j < {{ tile.item_columns // 4 }}; j++) {
            {{ store_vector("sums[r][j]", "r", "j") }}
        }
    }
    % endif
% endmacro
