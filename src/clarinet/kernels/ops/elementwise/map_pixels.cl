% set channels = epilogues | length
// Fused elementwise map, on pixels of {{ channels }} interleaved channels. A vector holds one channel of several.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    {
        {{ out.type }} {{ numbered("plane", channels) | join(", ") }};
        % for epilogue in epilogues
        {{ epilogue.apply(None, "o0", "o1", then="plane%d = result;" % loop.index0) }}
        % endfor

        % for c in range(channels)
        %   if is_interleaved
        const int at{{ c }} = o1 * {{ channels }} + {{ c * out.width }};
        if (at{{ c }} < line_length) {
            const {{ out.type }} mixed = ({{ out.type }})(
                {%- for i in range(c * out.width, (c + 1) * out.width) -%}
                {{ lane("plane%d" % (i % channels), i // channels, out.width) }}{{ "" if loop.last else "," }} {% endfor %});
            {{ out.store("mixed", "o0", "at%d" % c) | join("\n") }}
        }
        %   else
        {
            {{ stores[c].store("plane%d" % c, "o0", "o1") | join("\n") }}
        }
        %   endif
        % endfor
    }
}
