// A cumulative sum. A work-item walks the whole length for one vector of columns.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ x.type }} sum = 0;
    for (int i = 0; i < length; i++) {
        sum += {{ x.load("row", "i", "column") }};
        {{ out.store("sum", "row", "i", "column") }}
    }
}
