{# Stores the vectors plane0, plane1 and so on as interleaved bytes.

   Each pixel's bytes become a word first. To shuffle the planes' bytes themselves, LLVM takes
   insertq, at which AMD's CPUs crawl. #}
% macro store_bytes(target, channels, row, column)
    % set width, size = target.width, 3 if channels % 3 == 0 else 4 if channels % 4 == 0 else 2
    % set words = channels // size
    % for w in range(words)
    const uint{{ width }} word{{ w }} = {% for i in range(size) %}convert_uint{{ width }}(plane{{ w * size + i }}) << {{ 8 * i }}{{ "" if loop.last else " | " }}{% endfor %};
    % endfor
    % for q in range(width * words // 4)
    const uchar16 bytes{{ q }} = as_uchar16((uint4)({% for i in range(4 * q, 4 * q + 4) %}{{ lane("word%d" % (i % words), i // words, width) }}{{ "" if loop.last else ", " }}{% endfor %}));
    % endfor
    global uchar *line = {{ target.pointer(row, "%s * %d" % (column, channels)) }};
    % for wanted in range(0, width * channels, 16)
    %   set start = [wanted, width * channels - 16] | min
    vstore16((uchar16)({% for i in range(start, start + 16) %}{{ lane("bytes%d" % (i // size // 4), i // size % 4 * 4 + i % size, 16) }}{{ "" if loop.last else ", " }}{% endfor %}), 0, line + {{ start }});
    % endfor
% endmacro

{# Finishes and stores a vector of pixels. `out` is a PixelOutput, and `values` has a vector for each channel, if any. #}
% macro store_pixels(out, values, row, column)
    % set channels, width, type = out.epilogues | length, out.width, out.stores[0].type
    {
        {{ type }} {{ numbered("plane", channels) | join(", ") }};
        % for epilogue in out.epilogues
        {{ epilogue.apply(values[loop.index0] if values else None, row, column, then="plane%d = result;" % loop.index0) }}
        % endfor

        % if out.packs_words
        {{ store_bytes(out.stores[0], channels, row, column) }}
        % elif out.stores | length < channels
        %   for c in range(channels)
        const int at{{ c }} = {{ column }} * {{ channels }} + {{ c * width }};
        {{ "" if out.is_whole else "if (at%d < line_length)" % c }} {
            const {{ type }} mixed = ({{ type }})({% for i in range(c * width, (c + 1) * width) %}{{ lane("plane%d" % (i % channels), i // channels, width) }}{{ "" if loop.last else ", " }}{% endfor %});
            {{ out.stores[0].store("mixed", row, "at%d" % c) | join("\n") }}
        }
        %   endfor
        % else
        %   for target in out.stores
        {
            {{ target.store("plane%d" % loop.index0, row, column) | join("\n") }}
        }
        %   endfor
        % endif
    }
% endmacro
