% from "ops/movement/squares.cl" import transpose
% set n = x.width
// Fused elementwise map of a transposed operand, for CPUs. Squares of it are loaded by columns and transposed in registers.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    #pragma nounroll
    for (int column = left; column < min(left + {{ side }}, columns); column += {{ n }})
    #pragma nounroll
    for (int row = top; row < min(top + {{ side }}, rows); row += {{ n }}) {
        {{ x.type }} square[{{ n }}];
        #pragma unroll {{ "" if is_whole else 1 }}
        for (int i = 0; i < {{ n }}; i++) square[i] = {{ x.load("matrix", "min(column + i, columns - 1)", "row") }};
        {{ transpose("square", x.type, n) }}
        #pragma unroll {{ "" if is_whole and out.is_short else 1 }}
        for (int i = 0; i < {{ n if is_whole else "min(%d, rows - row)" % n }}; i++)
        {{ out.store("square[i]", "matrix", "row + i", "column") }}
    }
}
