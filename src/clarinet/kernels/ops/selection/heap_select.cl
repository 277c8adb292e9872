% set has_best_on_top = False
% from "ops/selection/entries.cl" import declare_value with context
% import "ops/selection/heap.cl" as heap with context
// Heap selection. A work-item goes along a row, and keeps the best so far in a heap with the worst of them on top.
{{ signature }}
{
    {{ constants }}
    const int task = {{ work_item }}, row = task, rank = 0;
    if (task >= tasks) return;

    for (int i = 0; i < count; i++) {
        {{ declare_value("value", "i") }}
        {{ heap.put("i", "value", "i") }}
    }
    {{ heap.heapify("count") }}

    {{ heap_values.type }} worst = {{ heap.value_at("0") }};
    % call heap.for_each_above("worst", "count")
        {{ heap.sift_down("0", "count", "value", "i") }}
        worst = {{ heap.value_at("0") }};
    % endcall

    for (int size = count; size > 0;) {
        const int last = {{ heap.position_at("0") }};
        {{ heap.pop("size") }}
        {{ out.store("last", "row", "size") }}
    }
}
