// Dynamic update of a slice, into a copy: each row looks up where it comes from.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    const int start = {{ starts.load("item") }};
    {{ rows.type }} value = {{ zero }};
    if (row >= start && row - count < start) {
        value = {{ rows.load("item", "head", "row - start", "column") }};
    } else if (row < kept{{ " && row < start" if truncates }}) {
        value = {{ base.load("item", "head", "row", "column") }};
    }
    {{ out.store("value", "item", "head", "row", "column") }}
}
