{# Applies the fused maps to a CPU work-item's `sums`, and stores them. #}
    #pragma unroll 1
    for (int r = 0; r < height; r++) {
        #pragma unroll 1
        for (int v = 0; v < {{ vectors }}; v++) {
            const int row = first_row + r, column = first_column + v * {{ out.width }};
            if (column < columns)
            {{ out.store("sums[r][v]", "row", "column") }}
        }
    }
