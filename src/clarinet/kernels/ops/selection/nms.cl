% from "ops/reduction/cooperative.cl" import declare_task, all_reduce with context
// Greedy non-maximum suppression. A work-group of {{ items_per_task }} takes a row. In each round it strikes out what
// the last pick covers, and picks the best of what is left.
{{ signature }}
{
    {{ constants }}
    {{ declare_task("float", ranks_adjacent=True) }}
    % if items_per_task > 1
    local int positions[{{ group_size }}];
    % endif

    for (int i = rank; i < length; i += {{ items_per_task }})
        *({{ left.pointer("task", "i") }}) = {{ x.load("task", "i") }};

    int place = 0, pick = -1;
    float4 b = 0;
    while (place < count) {
        float best_score = -INFINITY;
        int best = INT_MAX;
        for (int i = rank; i < length; i += {{ items_per_task }}) {
            global float *score = {{ left.pointer("task", "i") }};
            if (!(*score > -INFINITY)) continue;
            const float4 a = {{ boxes.load("task", "i", "0") }};
            const float area_a = (a.z - a.x) * (a.w - a.y), area_b = (b.z - b.x) * (b.w - b.y);
            const float height = min(a.z, b.z) - max(a.x, b.x), width = min(a.w, b.w) - max(a.y, b.y);
            const float shared = max(height, 0.0f) * max(width, 0.0f);
            const float ratio = area_a > 0 && area_b > 0 ? shared / (area_a + area_b - shared) : 0;
            if (place > 0 && (i == pick || ratio > {{ overlap.load("0") }})) {
                *score = -INFINITY;
            } else if (*score > best_score) {
                best_score = *score;
                best = i;
            }
        }

        float top_score = best_score;
        {{ all_reduce("top_score", "maximum", 1) }}
        pick = best_score == top_score ? best : INT_MAX;
        {{ all_reduce("pick", "minimum", 1, scratch="positions", dtype=int32) }}
        if (pick == INT_MAX) break;
        b = {{ boxes.load("task", "pick", "0") }};
        if (rank == 0) {
            {{ out.store("pick", "task", "place") }}
        }
        place++;
    }

    for (place += rank; place < count; place += {{ items_per_task }}) {
        {{ out.store("-1", "task", "place") }}
    }
}
