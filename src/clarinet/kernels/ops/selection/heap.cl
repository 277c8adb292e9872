% from "ops/selection/lanes.cl" import any_lane
{# A binary heap in `heap_values` and `heap_positions`, for each `rank` of each `task`. Of equal values, that with the
   lower position is the better. The root is the best if `has_best_on_top`, and otherwise the worst. #}

% macro value_at(slot)
(*({{ heap_values.pointer("task", slot, "rank") }}))
{%- endmacro %}

% macro position_at(slot)
(*({{ heap_positions.pointer("task", slot, "rank") }}))
{%- endmacro %}

% macro put(slot, value, position)
    {{ value_at(slot) }} = {{ value }};
    {{ position_at(slot) }} = {{ position }};
% endmacro

{# Without branches, which could not be predicted. #}
% macro is_above(value, position, other_value, other_position)
% set higher, lower = "><" if has_best_on_top else "<>"
(({{ value }} {{ higher }} {{ other_value }}) | (({{ value }} == {{ other_value }}) & ({{ position }} {{ lower }} {{ other_position }})))
{%- endmacro %}

{# Fills the slot `hole` of a heap of `size` with an entry, which then sinks to its place. #}
% macro sift_down(hole, size, value, position)
    {
        const {{ heap_values.type }} sinking = {{ value }};
        const int origin = {{ position }};
        int hole = {{ hole }};
        while (hole < ({{ size }}) / 2) {
            const int left = 2 * hole + 1, right = min(left + 1, {{ size }} - 1);
            const int child = left + {{ is_above(value_at("right"), position_at("right"), value_at("left"), position_at("left")) }};
            if (!{{ is_above(value_at("child"), position_at("child"), "sinking", "origin") }}) break;
            {{ put("hole", value_at("child"), position_at("child")) }}
            hole = child;
        }
        {{ put("hole", "sinking", "origin") }}
    }
% endmacro

% macro heapify(size)
    for (int slot = {{ size }} / 2 - 1; slot >= 0; slot--)
    {{ sift_down("slot", size, value_at("slot"), position_at("slot")) }}
% endmacro

{# Removes the root from a heap whose size is the variable `size`. #}
% macro pop(size)
    {{ size }}--;
    {{ sift_down("0", size, value_at(size), position_at(size)) }}
% endmacro

{# Runs the body for each `value` of the row `task` of x, at `i`, that is above `bound`, which may rise meanwhile.
   Few are, so it looks at a vector at a time. So many `ranks` take the vectors in turn. #}
% macro for_each_above(bound, start, ranks=1)
    for (int first = ({{ start }} / {{ x.width }} + rank) * {{ x.width }}; first < length; first += {{ ranks * x.width }}) {
        if (first + {{ x.width }} <= length) {
            {{ any_lane("has_any", "%s > %s" % (x.whole.load("task", "first"), bound), x.width) }}
            if (!has_any) continue;
        }
        #pragma nounroll
        for (int i = max(first, {{ start }}); i < min(first + {{ x.width }}, length); i++) {
            const {{ x.scalars.type }} value = {{ x.scalars.load("task", "i") }};
            if (value > {{ bound }}) {
                {{ caller() }}
            }
        }
    }
% endmacro
