% set dys, dxs = taps | map(attribute="dy") | list + [0], taps | map(attribute="dx") | list + [0]
{# Where `at` plus `step` lies along an axis of `extent`, if what is outside comes from inside. #}
% macro bordered(at, step, extent, mode)
{% if step == 0 %}{{ at }}{% else %}{{ "reflected" if mode == "reflect" else "clamped" }}({{ at }} + {{ step }}, {{ extent }}){% endif %}
% endmacro
% macro name(tap, row)
x{{ tap.input }}_{{ tap.dy + row - dys | min }}_{{ tap.dx - dxs | min }}
% endmacro
// A stencil. A work-item makes {{ rows }} rows of {{ run }} vectors. The rows load what they share once, and the
// compiler finds the sums that they share. At the image's rim it goes element by element.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    const int line = width * {{ channels }};
    const bool has_rows_around = top >= {{ -(dys | min) }} && top + {{ rows + dys | max }} <= height;

    #pragma nounroll
    for (int column = start; column < min(start + {{ run * out.width }}, line); column += {{ out.width }}) {
        if (has_rows_around && column >= {{ -(dxs | min) * channels }} && column + {{ out.width + (dxs | max) * channels }} <= line) {
            % set loaded = []
            % for row in range(rows)
            %   set arguments = []
            %   for tap in taps
            %     set x, variable, y = sources[tap.input], name(tap, row) | trim, "top + %d" % (tap.dy + row)
            %     if variable not in loaded
            %       set _ = loaded.append(variable)
            const {{ x.type }} {{ variable }} = {{ x.read("%s + %d" % (x.pointer(y, "column"), tap.dx * channels)) if tap.dx else x.whole.load(y, "column") }};
            %     endif
            %     set _ = arguments.append(variable)
            %   endfor
            {{ on_vectors.on(arguments, then=out.whole.store("result", "top + %d" % row, "column") | join("\n")) }}
            % endfor
            continue;
        }

        #pragma nounroll
        for (int y = top; y < min(top + {{ rows }}, height); y++)
        #pragma nounroll
        for (int i = column; i < min(column + {{ out.width }}, line); i++) {
            const int x = (uint)i / {{ channels }}, channel = (uint)i % {{ channels }};
            % for tap in taps
            %   set source, mode = sources[tap.input].scalars, tap.border.mode
            %   set across = "%s * %d + channel" % (bordered("x", tap.dx, "width", mode) | trim, channels)
            %   set value = source.load(bordered("y", tap.dy, "height", mode) | trim, across)
            %   if mode == "constant"
            const {{ source.type }} tap{{ loop.index0 }} = (uint)(y + {{ tap.dy }}) < height && (uint)(x + {{ tap.dx }}) < width
                ? {{ value }}
                : {{ fills[loop.index0] }};
            %   else
            const {{ source.type }} tap{{ loop.index0 }} = {{ value }};
            %   endif
            % endfor
            {{ on_scalars.on(numbered("tap", taps | length), then=out.scalars.store("result", "y", "i") | join("\n")) }}
        }
    }
}
