% import "ops/gemm/packed/expand.cl" as expand
// Gather of the rows of a packed table, which are the columns of its panels. Indices are clamped.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    const int wanted = convert_int_sat({{ indices.load("row") }});
    const int column = wanted < 0 ? max(wanted + count, 0) : min(wanted, count - 1);

    {{ expand.load_run(matrix, "", "k", "column", out.width) }}
    const {{ vector("float", out.width) }} values = ({{ vector("float", out.width) }})(
        % for n in range(out.width)
        {{ expand.weight(matrix, "", n) }}{{ ");" if loop.last else "," }}
        % endfor
    {{ out.store("values", "row", "k") }}
}
