// A running sum or product. A work-item walks the whole length for one vector of columns.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ x.type }} total = {{ 0 if combine == "add" else 1 }};
    for (int i = 0; i < length; i++) {
        const {{ x.type }} value = {{ x.load("row", "i", "column") }};
        total = {{ operation(combine, ["total", "value"], x.dtype, x.width) }};
        {{ out.store("total", "row", "i", "column") }}
    }
}
