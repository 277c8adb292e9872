% from "ops/reduction/cooperative.cl" import declare_task, all_reduce with context
// Greedy non-maximum suppression. A work-group of {{ items_per_task }} takes a row. In each round it strikes out what
// the last pick covers, and picks the best of what is left.
{{ signature }}
{
    {{ constants }}
    {{ declare_task("float", ranks_adjacent=True) }}
    local int positions[{{ group_size }}];

    // Each work-item keeps the positions of its share of what is left, close together and in order.
    int end = rank;
    for (int i = rank; i < length; i += {{ items_per_task }}) {
        if ({{ x.load("task", "i") }} > -INFINITY) {
            *({{ left.pointer("task", "end") }}) = i;
            end += {{ items_per_task }};
        }
    }

    const float most_overlap = {{ overlap.load("0") }};
    int place = 0, pick = -1;
    float4 b = 0;
    while (place < count) {
        const float area_b = (b.z - b.x) * (b.w - b.y);
        float best_score = -INFINITY;
        int best = INT_MAX, kept = rank;
        for (int slot = rank; slot < end; slot += {{ items_per_task }}) {
            const int i = *({{ left.pointer("task", "slot") }});
            const float4 a = {{ boxes.load("task", "i", "0") }};
            const float height = min(a.z, b.z) - max(a.x, b.x), width = min(a.w, b.w) - max(a.y, b.y);
            float ratio = 0;
            if (min(height, width) > 0) {
                const float area_a = (a.z - a.x) * (a.w - a.y), shared = height * width;
                ratio = area_a > 0 && area_b > 0 ? shared / (area_a + area_b - shared) : 0;
            }
            % if by_class
            if (place > 0 && ratio > most_overlap && {{ classes.load("task", "i") }} == {{ classes.load("task", "pick") }}) continue;
            % else
            if (place > 0 && ratio > most_overlap) continue;
            % endif
            if (i == pick) continue;
            *({{ left.pointer("task", "kept") }}) = i;
            kept += {{ items_per_task }};
            const float score = {{ x.load("task", "i") }};
            if (score > best_score) {
                best_score = score;
                best = i;
            }
        }
        end = kept;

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
