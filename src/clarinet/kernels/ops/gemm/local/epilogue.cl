{# Applies the fused maps to the work-item's sums and stores them. With split-K they are partial. #}
% macro store()
    #pragma unroll
    for (int r = 0; r < {{ tile.item_rows }}; r++) {
        #pragma unroll
        for (int j = 0; j < {{ tile.item_columns // 4 }}; j++) {
            const int row = first_row + 4 * (down + r / 4 * {{ tile.items_down }}) + r % 4;
            const int column = first_column + 4 * (across + j * {{ tile.items_across }});
            if (row < rows && column < columns) {
                {{ out.store("sums[r][j]", "split * groups + group", "row", "column") }}
            }
        }
    }
% endmacro
