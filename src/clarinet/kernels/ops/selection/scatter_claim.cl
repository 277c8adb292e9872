// For a scatter, this notes in each row {{ "where its first update is in the order" if order is defined else "the last update that names it" }}.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    const {{ targets.type }} target = {{ targets.load(order.load("i") if order is defined else "i") }};
    if (target < 0 || target >= rows) return;
    const int row = target;
    % if order is defined
    if (i == 0 || {{ targets.load(order.load("i - 1")) }} != target) atomic_min((global uint *)({{ claims.pointer("row") }}), (uint)i);
    % else
    atomic_max({{ claims.pointer("row") }}, i);
    % endif
}
