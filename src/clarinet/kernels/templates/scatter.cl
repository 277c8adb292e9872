// Scattering, turned inside out so that it needs no atomics and no index can stray: a work-item
// makes one vector of the output, and looks through all the updates for those that name its row.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ base.type }} value = {{ base.load("row", "column") }};
    for (int i = 0; i < length; i++) {
        if ({{ targets.load("i") }} != row) continue;
        const {{ base.type }} update = {{ updates.load("i", "column") }};
        value = {{ "update" if combine == "replace" else operation(combine, ["value", "update"], base.dtype, base.width) }};
    }
    {{ out.store("value", "row", "column") }}
}
