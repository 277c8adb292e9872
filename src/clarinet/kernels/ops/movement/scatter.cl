// Scatter as a gather, so that it needs no atomics and no index can stray: a work-item makes one vector
// of the output, and finds the updates that name its row by binary search.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    // The first update that names a later row or, if all have to be combined, this one.
    int i = 0;
    for (int end = length; i < end;) {
        const int middle = i + (end - i) / 2;
        if ({{ targets.load("middle") }} {{ "<=" if combine == "replace" else "<" }} row) i = middle + 1;
        else end = middle;
    }

    % if combine == "replace"
    const {{ base.type }} value = i > 0 && {{ targets.load("i - 1") }} == row
        ? {{ updates.load("i - 1", "column") }}
        : {{ base.load("row", "column") }};
    % else
    {{ base.type }} value = {{ base.load("row", "column") }};
    for (; i < length && {{ targets.load("i") }} == row; i++) {
        const {{ base.type }} update = {{ updates.load("i", "column") }};
        value = {{ operation(combine, ["value", "update"], base.dtype, base.width) }};
    }
    % endif
    {{ out.store("value", "row", "column") }}
}
