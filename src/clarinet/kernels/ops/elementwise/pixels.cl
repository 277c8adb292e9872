{# Stores interleaved bytes, four pixels at a time. The body prints the byte of a pixel and a channel. #}
% macro store_quads(target, channels, row, column)
    % set width = target.width
    global uchar *line = {{ target.pointer(row, "%s * %d" % (column, channels)) }};
    % for quad in range(width // 4)
    %   set end = (quad + 1) * 4 * channels
    %   for wanted in range(quad * 4 * channels, end, 16)
    {# What a store writes past the end of its four pixels, the next one overwrites. #}
    %     set start = [wanted, end - 16 if channels > 4 else width * channels - 16] | min
    vstore16((uchar16)({% for at in range(start, start + 16) %}{{ caller(([at, end - 1] | min) // channels, ([at, end - 1] | min) % channels) }}{{ "" if loop.last else ", " }}{% endfor %}), 0, line + {{ start }});
    %   endfor
    % endfor
% endmacro

{# The same from the packed blocks of five to eight channels, two of which share each shuffle. #}
% macro store_halves(target, channels, row, column)
    global uchar *line = {{ target.pointer(row, "%s * %d" % (column, channels)) }};
    % for first in range(0, target.width, 8)
    %   for start in (0, 4 * channels - 16)
    {
        uint8 bytes = 0;
        % for group in (0, 4)
        bytes |= shuffled_halves(packed{{ group }}_{{ first }}, ((char32){ {% for at in (range(start, start + 16) | list) * 2 %}{{ at % channels % 4 * 4 + at // channels if at % channels // 4 == group // 4 else -1 }}, {% endfor %} }));
        % endfor
        vstore16(as_uchar16(bytes.lo), 0, line + {{ first * channels + start }});
        vstore16(as_uchar16(bytes.hi), 0, line + {{ (first + 4) * channels + start }});
    }
    %   endfor
    % endfor
% endmacro

{# The same from planes of 16 pixels, with AVX-512. Each quarter of a register orders up to four channels of
   four pixels. A shuffle of shorts then joins those, so more than four channels have to be an even number. #}
% macro store_quarters(target, channels, row, column)
    global uchar *line = {{ target.pointer(row, "%s * %d" % (column, channels)) }};
    % for group in range(0, channels, 4)
    %   set count = [channels - group, 4] | min
    const ushort32 group{{ group // 4 }} = shuffled_quarters(
        packed_bytes16({{ four_planes(group, channels, 0, 16) | trim }}),
        (char64){ {% for at in (range(16) | list) * 4 %}{{ at % count * 4 + at // count % 4 }}, {% endfor %} });
    % endfor
    % set pieces = {2: [32], 3: [32, 16], 4: [64], 6: [64, 32], 8: [64, 64]}[channels]
    % for size in pieces
    %   set start = pieces[:loop.index0] | sum
    store_first{{ size }}(
        joined_shorts(group0, group{{ (channels - 1) // 4 }}, (short32){ {% for at in range(start, start + 64, 2) %}{{ short_with(at, channels) | trim }}, {% endfor %} }),
        line + {{ start }});
    % endfor
% endmacro

{# Which of those groups' shorts has the byte `at` of the interleaved pixels. #}
% macro short_with(at, channels)
    % set pixel, channel = at // channels % 16, at % channels
    % set group, quarter = channel // 4, pixel // 4
    % set count = [channels - 4 * group, 4] | min
    {{ (64 * group + 16 * quarter + pixel % 4 * count + channel % 4) // 2 }}
% endmacro

{# So many lanes of the four planes from `group` on. Those past the last channel repeat others. #}
% macro four_planes(group, channels, first, count)
{% for c in range(group, group + 4) %}{{ lanes("plane%d" % (c if c < channels else group + c % 2 % (channels - group)), first, count) }}{{ "" if loop.last else ", " }}{% endfor %}
% endmacro

{# Saturates the ints in plane0, plane1 and so on, and stores them as interleaved bytes.

   Four channels of four pixels are packed into a block, and a shuffle of blocks makes each store. To
   shuffle whole planes of bytes, LLVM takes insertq, at which AMD's CPUs crawl. #}
% macro store_bytes(target, channels, row, column)
    % set width, part = target.width, [target.width, 8] | min
    % for first in range(0, width, part)
    %   for group in range(0, channels, 4)
    const uint{{ part }} packed{{ group }}_{{ first }} = packed_bytes{{ part }}({{ four_planes(group, channels, first, part) | trim }});
    %     for pixel in range(first, first + part, 4)
    const uchar16 block{{ group // 4 }}_{{ pixel // 4 }} = as_uchar16({{ lanes("packed%d_%d" % (group, first), pixel - first, 4) }});
    %     endfor
    %   endfor
    % endfor
    % if part == 8 and channels > 4
#ifdef shuffled_halves
    {{ store_halves(target, channels, row, column) }}
#else
    % endif
    % call(pixel, c) store_quads(target, channels, row, column)
        {{ lane("block%d_%d" % (c // 4, pixel // 4), c % 4 * 4 + pixel % 4, 16) }}
    % endcall
    % if part == 8 and channels > 4
#endif
    % endif
% endmacro

{# Pixels whose bytes are only moved, as a `Shuffle` says. #}
% macro shuffle_bytes(shuffle, target, row, column)
    % for start in shuffle.starts
    const uchar16 block{{ loop.index0 }} = vload16(0, {{ shuffle.source.pointer(row, column) }} + {{ start }});
    % endfor
    % call(pixel, c) store_quads(target, shuffle.picks | length, row, column)
        {{ shuffle.byte("block", pixel, c) }}
    % endcall
% endmacro

{# Finishes and stores a vector of pixels. `out` is a PixelOutput, and `values` has a vector for each channel, if any. #}
% macro store_pixels(out, values, row, column)
    % set channels, width, type = out.epilogues | length, out.width, out.stores[0].type
    % if out.shuffle
    {
        {{ shuffle_bytes(out.shuffle, out.stores[0], row, column) }}
    }
    % else
    {
        {{ vector("int", width) if out.packs_bytes else type }} {{ numbered("plane", channels) | join(", ") }};
        % for epilogue in (out.before_packing if out.packs_bytes else out.epilogues)
        {{ epilogue.apply(values[loop.index0] if values else None, row, column, then="plane%d = result;" % loop.index0) }}
        % endfor

        % if out.packs_bytes and has_avx512 and width == 16 and channels in (2, 3, 4, 6, 8)
        {{ store_quarters(out.stores[0], channels, row, column) }}
        % elif out.packs_bytes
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
    % endif
% endmacro
