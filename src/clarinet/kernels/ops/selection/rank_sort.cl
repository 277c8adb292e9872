% from "ops/selection/entries.cl" import declare_value, position_of with context
% set ints = vector("int", x.width)
// Rank sort, for short rows. A work-item takes a vector of elements, and counts how many go before each.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ declare_value("mine", "first", x) }}
    {{ ints }} ranks = 0;
    for (int i = 0; i < first; i++) {
        ranks += convert_{{ ints }}({{ x.scalars.load("row", "i") }} >= mine) & 1;
    }
    % if x.dtype.kind == "f"
    ranks = convert_{{ ints }}(mine == -INFINITY) != 0 ? ({{ ints }})(first) : ranks;  // Even a NaN is ahead of those.
    % endif
    % if x.width > 1
    const {{ ints }} places = first + ({{ ints }})({{ range(x.width) | join(", ") }});
    for (int i = first; i < min(first + {{ x.width }}, length); i++) {
        {{ declare_value("theirs", "i") }}
        ranks += convert_{{ ints }}(theirs == mine) & (i < places) & 1;
    }
    % endif
    for (int i = first; i < length; i++) {
        ranks += convert_{{ ints }}({{ x.scalars.load("row", "i") }} > mine) & 1;
    }

    % if x.width > 1
    const union { {{ ints }} all; int each[{{ x.width }}]; } lanes = {ranks};
    #pragma nounroll
    % endif
    for (int n = 0; n < min({{ x.width }}, length - first); n++) {
        const int rank = {{ "lanes.each[n]" if x.width > 1 else "ranks" }};
        if (rank < count) {
            {{ out.store(position_of("first + n"), "row", "rank") }}
        }
    }
}
