% macro apply(update)
    % if combine == "replace"
    value = {{ updates.load(update, "column") }};
    % else
    const {{ base.type }} update = {{ updates.load(update, "column") }};
    value = {{ operation(combine, ["value", "update"], base.dtype, base.width) }};
    % endif
% endmacro
// Scatter as a gather, so that it repeats: a work-item makes one vector of the output, from its row's updates in order.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ base.type }} value = {{ base.load("row", "column") }};
    % if order is defined
    for (int place = {{ claims.load("row") }}; (uint)place < length; place++) {
        const int i = {{ order.load("place") }};
        // The order heeds only the low bits, so numbers that name no row may lie in between.
        const {{ targets.type }} difference = {{ targets.load("i") }} ^ row;
        if (difference & {{ sorted_bits }}) break;
        if (difference) continue;
        {{ apply("i") }}
    }
    % elif claims is defined
    const int last = {{ claims.load("row") }};
    if (last >= 0) {
        {{ apply("last") }}
    }
    % else
    for (int i = 0; i < length; i++) {
        if ({{ targets.load("i") }} != row) continue;
        {{ apply("i") }}
    }
    % endif
    {{ out.store("value", "row", "column") }}
}
