% set channels = epilogues | length
{# The lanes of the vectors called `name` that go to these places of a line. #}
% macro interleaved(name, places)
{% for i in places %}{{ lane(name ~ (i % channels), i // channels, out.width) }}{{ "" if loop.last else ", " }}{% endfor %}
% endmacro
% macro map_vector(is_whole)
    {
        {{ out.type }} {{ numbered("plane", channels) | join(", ") }};
        % for epilogue in epilogues
        {{ (epilogue.whole if is_whole else epilogue).apply(None, "o0", "o1", then="plane%d = result;" % loop.index0) }}
        % endfor
        % if packs_words

        // Bytes are interleaved as words. To shuffle bytes, LLVM takes insertq, at which AMD's CPUs crawl.
        %   for c in range(channels)
        const uint16 wide{{ c }} = convert_uint16(plane{{ c }});
        %   endfor
        % endif

        % for c in range(channels)
        %   set target = out if is_interleaved else stores[c]
        %   set target = target.whole if is_whole else target
        %   if is_interleaved
        const int at{{ c }} = o1 * {{ channels }} + {{ c * out.width }};
        {{ "" if is_whole else "if (at%d < line_length)" % c }} {
            % if packs_words
            uint4 words = 0;
            %   for byte in range(4)
            words |= (uint4)({{ interleaved("wide", range(c * 16 + byte, (c + 1) * 16, 4)) }}) << {{ 8 * byte }};
            %   endfor
            const uchar16 mixed = as_uchar16(words);
            % else
            const {{ out.type }} mixed = ({{ out.type }})({{ interleaved("plane", range(c * out.width, (c + 1) * out.width)) }});
            % endif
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
