% from "ops/reduction/cooperative.cl" import declare_task, all_reduce with context
% set scalar = register_type(matrix.dtype)
// GEMV by cooperative reductions. {{ items_per_task }} work-items make {{ tile_rows }} outputs, with neighbouring vectors of those rows.
{{ signature }}
{
    {{ constants }}
    {{ declare_task(scalar, ranks_adjacent=True) }}
    {{ unravel("task", ["group", "first_row"], ["tiles"], [1, tile_rows]) }}

    // Rows past the end repeat the last one and are not stored.
    {{ matrix.type }} {{ numbered("sum", tile_rows, " = 0") | join(", ") }};
    for (int k = rank * {{ matrix.width }}; k < depth; k += {{ items_per_task * matrix.width }}) {
        const {{ factors.type }} factor = {{ factors.load("group", "k", fill="0") }};
        % for r in range(tile_rows)
        sum{{ r }} += {{ matrix.load("group", "min(first_row + %d, rows - 1)" % r, "k", fill="0") }} * factor;
        % endfor
    }

    % for r in range(tile_rows)
    {{ scalar }} total{{ r }} = {% for i in range(matrix.width) %}{{ lane("sum%d" % r, i, matrix.width) }}{% if not loop.last %} + {% endif %}{% endfor %};
    {{ all_reduce("total%d" % r, "add", 1, dtype=matrix.dtype) }}
    % endfor
    % for r in range(tile_rows)
    if (is_active && rank == 0 && first_row + {{ r }} < rows) {
        {{ out.store("total%d" % r, "group", "first_row + %d" % r) }}
    }
    % endfor
}
