{# Declares `name`, the element at `place` of sorted run `number`, and `name`_position. #}
% macro fetch(name, number, place)
    const int {{ name }}_position = {{ number if is_first else positions.load("row", "%s * kept + %s" % (number, place)) }};
    {{ x.type }} {{ name }} = {{ x.load("row", name + "_position") }};
    % if x.dtype.kind == "f"
    if ({{ name }} != {{ name }}) {{ name }} = {{ lowest }};
    % endif
% endmacro
// Multiway merge sort: one pass, highest first. A work-item takes one element, and counts by binary search
// how many in each of its group's {{ fan_in }} runs go before it. Their sum is its place in the merged run.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    if (place >= length - own * run) return;  // The last run may be short.
    {{ fetch("mine", "own", "place") }}

    const int group = own / {{ fan_in }}, end = min((group + 1) * {{ fan_in }}, runs);
    int rank = place;
    for (int other = group * {{ fan_in }}; other < end && rank < merged; other++) {
        if (other == own) continue;
        int ahead = 0;
        for (int behind = min(kept, length - other * run); ahead < behind;) {
            const int middle = (ahead + behind) / 2;
            {{ fetch("theirs", "other", "middle") }}
            if (theirs > mine || (theirs == mine && other < own)) ahead = middle + 1;
            else behind = middle;
        }
        rank += ahead;
    }
    if (rank < merged) {
        {{ out.store("mine_position", "row", "group * merged + rank") }}
    }
}
