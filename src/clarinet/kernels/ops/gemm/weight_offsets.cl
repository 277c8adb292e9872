{# For weights that are stored as signed bytes, less an offset for each column. What the offsets
   would have added to a sum is the sum of its row of inputs times the column's offset. #}
% from "ops/gemm/multiply_add.cl" import multiply_add with context

% macro add_to_row_sum(r, word)
    {{ multiply_add("row_sum%d" % r, word, "0x01010101", 1) }}
% endmacro

{# Completes a vector of columns. `sum` names a sum by its row and vector. Columns past the end repeat the last. #}
% macro make_up(sum, height, v, column)
    const {{ offsets.type }} offset{{ v }} = {{ offsets.load("group", "min(%s, (columns - 1) & -%d)" % (column, offsets.width)) }};
    % for r in range(height)
    {{ sum % (r, v) }} += row_sum{{ r }} * offset{{ v }};
    % endfor
% endmacro
