{# The pairs that a lane has in one row of four fragments. Its weights were shuffled to make them
   eight neighbouring columns. #}
% macro eight_columns(half)
({{ sum_type }}8)({% for n in range(4) %}{{ ", " * (n > 0) }}sums[r / 2][j + {{ n }}].{{ half }}{% endfor %})
% endmacro

{# Runs the body for the `values` that a lane has in its r-th row of the four fragments from j on. #}
% macro for_each_vector()
    #pragma unroll
    for (int r = 0; r < {{ tile.warp_rows // 8 }}; r++) {
        #pragma unroll
        for (int j = 0; j < {{ tile.warp_columns // 8 }}; j += 4) {
            const {{ sum_type }}8 values = r % 2
                ? {{ eight_columns("hi") }}
                : {{ eight_columns("lo") }};
            {{ caller() }}
        }
    }
% endmacro

% macro begin()
% endmacro

{# Applies the fused maps to the warp's sums and stores them. #}
% macro store()
    % call for_each_vector()
        % if is_ragged.rows and stores_mirrored_rows
        // Rows past the end have the sums of others, so they store those again and need no test.
        const int row = mirrored(first_row + warp_row + 8 * r + lane / 4, rows);
        % else
        const int row = first_row + warp_row + 8 * r + lane / 4;
        % endif
        const int column = first_column + warp_column + 8 * (j + lane % 4);
        // Without a test, the epilogue's loads for the whole tile can be in flight together.
        if ({{ "row < rows" if is_ragged.rows and not stores_mirrored_rows else "true" }} && {{ "column < columns" if is_ragged.columns else "true" }}) {
            {{ out.store("values", "group", "row", "column") }}
        }
    % endcall
% endmacro
