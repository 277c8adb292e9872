% macro store(sums, row)
    const {{ matrix.type }} lanes = {{ sums }};
    const {{ register_type(matrix.dtype) }} total = {% for i in range(matrix.width) %}{{ lane("lanes", i, matrix.width) }}{% if not loop.last %} + {% endif %}{% endfor %};
    {{ out.store("total", "group", row) }}
% endmacro
// GEMV. A work-item makes {{ tile_rows }} outputs, with vectors along the matrix's rows.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    // Rows past the end repeat the last one and are not stored.
    % for r in range(tile_rows)
    const int row{{ r }} = min(first_row + {{ r }}, rows - 1);
    % endfor
    {{ matrix.type }} {{ numbered("sum", tile_rows, " = 0") | join(", ") }};
    for (int k = 0; k < depth; k += {{ matrix.width }}) {
        const {{ factors.type }} factor = {{ factors.load("group", "k", fill="0") }};
        % for r in range(tile_rows)
        sum{{ r }} += {{ matrix.load("group", "row%d" % r, "k", fill="0") }} * factor;
        % endfor
    }

    % if spills_arrays
    %   for r in range(tile_rows)
    if (first_row + {{ r }} < rows) {
        {{ store("sum%d" % r, "row%d" % r) }}
    }
    %   endfor
    % else
    const {{ matrix.type }} sums[] = { {{ numbered("sum", tile_rows) | join(", ") }} };
    #pragma unroll 1
    for (int row = first_row; row < min(first_row + {{ tile_rows }}, rows); row++) {
        {{ store("sums[row - first_row]", "row") }}
    }
    % endif
}
