% set channels = epilogues | length
% macro map_vector(is_whole)
    {
        {{ out.type }} {{ numbered("plane", channels) | join(", ") }};
        % for epilogue in epilogues
        {{ (epilogue.whole if is_whole else epilogue).apply(None, "o0", "o1", then="plane%d = result;" % loop.index0) }}
        % endfor

        % for c in range(channels)
        %   set target = out if is_interleaved else stores[c]
        %   set target = target.whole if is_whole else target
        %   if is_interleaved
        const int at{{ c }} = o1 * {{ channels }} + {{ c * out.width }};
        {{ "" if is_whole else "if (at%d < line_length)" % c }} {
            const {{ out.type }} mixed = ({{ out.type }})(
                {%- for i in range(c * out.width, (c + 1) * out.width) -%}
                {{ lane("plane%d" % (i % channels), i // channels, out.width) }}{{ "" if loop.last else "," }} {% endfor %});
            {{ target.store("mixed", "o0", "at%d" % c) | join("\n") }}
        }
        %   else
        {
            {{ target.store("plane%d" % c, "o0", "o1") | join("\n") }}
        }
        %   endif
        % endfor
    }
% endmacro
// Fused elementwise map, on pixels of {{ channels }} interleaved channels. A vector holds one channel of several.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    % if pixels
    if (o1 + {{ out.width }} <= {{ pixels }})
    {{ map_vector(is_whole=True) }}
    else
    % endif
    {{ map_vector(is_whole=False) }}
}
