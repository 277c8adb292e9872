% set has_best_on_top = True
% import "ops/selection/heap.cl" as heap with context
% from "ops/selection/lanes.cl" import any_lane
% set floats = vector("float", lanes)
% set fields = {"top": "a.x", "left": "a.y", "bottom": "a.z", "right": "a.w", "area": "area_a"}
// Greedy non-maximum suppression, lazily. A work-item takes a row's candidates from a heap, best first, and compares
// each with the picks so far, {{ lanes }} at a time. It never looks at the boxes that come after the last pick.
{{ signature }}
{
    {{ constants }}
    const int task = {{ work_item }};
    if (task >= tasks) return;

    int size = 0;
    % call heap.for_each_above("-INFINITY", "0")
        {{ heap.put("size", "value", "i") }}
        size++;
    % endcall
    {{ heap.heapify("size") }}

    const float most_overlap = {{ overlap.load("0") }};
    int place = 0;
    while (place < count && size > 0) {
        {{ heap.pop("pick", "size") }}
        const float4 a = {{ boxes.load("task", "pick", "0") }};
        const float area_a = (a.z - a.x) * (a.w - a.y);
        % if by_class
        const int own_class = {{ classes.load("task", "pick") }};
        % endif

        int first = 0;
        for (; first < place; first += {{ lanes }}) {
            % for name in fields
            const {{ floats }} {{ name }} = vload{{ lanes }}(0, {{ picked.pointer("task", loop.index0 | string, "first") }});
            % endfor
            const {{ floats }} height = min(bottom, ({{ floats }})(a.z)) - max(top, ({{ floats }})(a.x));
            const {{ floats }} width = min(right, ({{ floats }})(a.w)) - max(left, ({{ floats }})(a.y));
            const {{ floats }} shared = height * width, zero = 0;
            const {{ floats }} ratio = height > zero && width > zero && area > zero && area_a > zero ? shared / (area_a + area - shared) : zero;
            int{{ lanes }} covers = ratio > most_overlap;
            % if by_class
            covers &= vload{{ lanes }}(0, {{ picked_classes.pointer("task", "first") }}) == own_class;
            % endif
            {{ any_lane("is_covered", "covers", lanes) }}
            if (is_covered) break;
        }
        if (first < place) continue;

        // The first pick of a vector fills all its lanes, so that none has to be masked.
        for (int slot = place; slot < place + (place % {{ lanes }} ? 1 : {{ lanes }}); slot++) {
            % for value in fields.values()
            *({{ picked.pointer("task", loop.index0 | string, "slot") }}) = {{ value }};
            % endfor
            % if by_class
            *({{ picked_classes.pointer("task", "slot") }}) = own_class;
            % endif
        }
        {{ out.store("pick", "task", "place") }}
        place++;
    }

    for (; place < count; place++) {
        {{ out.store("-1", "task", "place") }}
    }
}
