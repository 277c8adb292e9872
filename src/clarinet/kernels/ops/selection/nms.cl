% set has_best_on_top = True
% import "ops/selection/heap.cl" as heap with context
% from "ops/reduction/cooperative.cl" import declare_task, all_reduce with context
% from "ops/selection/lanes.cl" import any_lane
% set floats = vector("float", lanes)
% set fields = {"top": "a.x", "left": "a.y", "bottom": "a.z", "right": "a.w", "area": "area_a"}
% macro declare_box(position)
    const float4 a = {{ boxes.load("task", position, "0") }};
    const float area_a = (a.z - a.x) * (a.w - a.y);
    % if by_class
    const int class_a = {{ classes.load("task", position) }};
    % endif
% endmacro
{# Declares `is_covered`: whether that box overlaps too much with one of the vector of picks at `first`. #}
% macro compare_with_picks()
    % for name in fields
    const {{ floats }} {{ name }} = vload{{ lanes }}(0, {{ picked.pointer("task", loop.index0 | string, "first") }});
    % endfor
    const {{ floats }} height = min(bottom, ({{ floats }})(a.z)) - max(top, ({{ floats }})(a.x));
    const {{ floats }} width = min(right, ({{ floats }})(a.w)) - max(left, ({{ floats }})(a.y));
    const {{ floats }} shared = height * width, zero = 0;
    const {{ floats }} ratio = (height > zero) & (width > zero) & (area > zero) & (area_a > zero) ? shared / (area_a + area - shared) : zero;
    int{{ lanes }} covers = ratio > most_overlap;
    % if by_class
    covers &= vload{{ lanes }}(0, {{ picked_classes.pointer("task", "first") }}) == class_a;
    % endif
    {{ any_lane("is_covered", "covers", lanes) }}
% endmacro
% set fence = "barrier(CLK_GLOBAL_MEM_FENCE);" if items_per_task > 1 else ""
// Greedy non-maximum suppression, lazily. A work-group of {{ items_per_task }} takes a row, and each work-item keeps its share of
// the candidates in a heap. Only the top of a heap meets the picks, so most boxes are never looked at.
{{ signature }}
{
    {{ constants }}
    {{ declare_task("float", ranks_adjacent=True) }}
    % if items_per_task > 1
    local int positions[{{ group_size }}];
    % endif

    int size = 0;
    % call heap.for_each_above("-INFINITY", "0", items_per_task)
        {{ heap.put("size", "value", "i") }}
        size++;
    % endcall
    {{ heap.heapify("size") }}

    const float most_overlap = {{ overlap.load("0") }};
    int place = 0, offer = -1, survived = 0;  // The heap's top, and how many picks it is known to survive.
    for (int pick = -1; place < count; place++) {
        while (size > 0) {
            if ({{ heap.position_at("0") }} != offer) survived = 0;
            offer = {{ heap.position_at("0") }};
            if (offer != pick) {
                {{ declare_box("offer") }}
                int first = survived & -{{ lanes }};
                for (; first < place; first += {{ lanes }}) {
                    {{ compare_with_picks() }}
                    if (is_covered) break;
                }
                if (first >= place) break;
            }
            {{ heap.pop("size") }}
        }
        survived = place;

        pick = size > 0 ? offer : INT_MAX;
        % if items_per_task > 1
        const float score = size > 0 ? {{ heap.value_at("0") }} : -INFINITY;
        float top_score = score;
        {{ all_reduce("top_score", "maximum", 1) }}
        if (score != top_score) pick = INT_MAX;
        {{ all_reduce("pick", "minimum", 1, scratch="positions", dtype=int32) }}
        % endif
        if (pick == INT_MAX) break;

        // All write the same, so none relies on another's stores. A vector's first pick fills all its lanes.
        {{ declare_box("pick") }}
        {{ fence }}
        for (int slot = place; slot < place + (place % {{ lanes }} ? 1 : {{ lanes }}); slot++) {
            % for value in fields.values()
            *({{ picked.pointer("task", loop.index0 | string, "slot") }}) = {{ value }};
            % endfor
            % if by_class
            *({{ picked_classes.pointer("task", "slot") }}) = class_a;
            % endif
        }
        {{ fence }}
        if (rank == 0) {
            {{ out.store("pick", "task", "place") }}
        }
    }

    for (place += rank; place < count; place += {{ items_per_task }}) {
        {{ out.store("-1", "task", "place") }}
    }
}
