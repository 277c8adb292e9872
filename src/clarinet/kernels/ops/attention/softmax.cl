{# The online softmax. A row keeps its highest score so far, its `peak`. The `total` of its powers and its weighted `sums`
   are relative to that, and decay when it rises. #}

{# The span of keys that a query sees. #}
% macro start_of(query)
    {{ "max(%s, 0)" % starts.scalars.load("batch", query) if has_starts else 0 }}
% endmacro
% macro end_of(query)
    {{ "min(%s, key_count)" % ends.scalars.load("batch", query) if has_ends else "key_count" }}
% endmacro

{# What to subtract from a row's scores. While all are masked, that is not the peak, which would give NaN. #}
% macro shift_for(peak, type=real)
    ({{ peak }} == ({{ type }})(-INFINITY) ? ({{ type }})(0) : {{ peak }})
% endmacro

{# Adds a head's sink to the total of a row that has seen all its keys. #}
% macro add_sink(total, peak, head)
    % if has_sinks
    {{ total }} += exp({{ sinks.load(head) }} - {{ shift_for(peak) }});
    % endif
% endmacro

{# A row's result, from its sums and its total. #}
% macro normalized(sums, total)
    % set is_zero = {"none": "key_count == 0", "masked": "%s == 0" % total, "undefined": "!(%s > 0)" % total}[zeroed]
    ({{ is_zero }} ? 0 : {{ sums }} * (1 / {{ total }}))
% endmacro

{# Narrows `begin` and `end` to this split's share of them, in whole blocks. #}
% macro take_split(block)
    % if may_split
    const int share = (max(end - begin, 0) + splits * {{ block }} - 1) / (splits * {{ block }}) * {{ block }};
    begin += split * share;
    end = min(end, begin + share);
    % endif
% endmacro

{# Stores a vector of a row's result, or of this split's part of it. #}
% macro finish(sums, peak, total, head, query, column)
    % if may_split
    if (splits > 1) {
        const {{ partial_sums.type }} part = {{ sums }};
        {{ partial_sums.store("part", "batch", head, query, "split", column) | join("\n") }}
        if ({{ column }} == 0) {
            {{ partial_rows.store(peak, "batch", head, query, "split", "0") | join("\n") }}
            {{ partial_rows.store(total, "batch", head, query, "split", "1") | join("\n") }}
        }
    } else
    % endif
    {
        {{ real }} whole = {{ total }};
        {{ add_sink("whole", peak, head) }}
        {{ out.store(normalized(sums, "whole"), "batch", head, query, column) }}
    }
% endmacro
