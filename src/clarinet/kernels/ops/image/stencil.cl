% set dys, dxs = taps | map(attribute="dy") | list + [0], taps | map(attribute="dx") | list + [0]
{# Where `at` plus `step` lies along an axis of `extent`, if what is outside comes from inside. #}
% macro bordered(at, step, extent, mode)
{% if step == 0 %}{{ at }}{% else %}{{ "reflected" if mode == "reflect" else "clamped" }}({{ at }} + {{ step }}, {{ extent }}){% endif %}
% endmacro
% macro name(tap, row)
x{{ tap.input }}_{{ tap.dy + row - dys | min }}_{{ tap.dx - dxs | min }}{{ "" if 0 <= tap.dy + row < rows else "_" + tap.border.mode }}
% endmacro
{# The elements in so many pixels, and `more`. #}
% macro elements(pixels, more=0)
{{ pixels * channels + more if channels is number else "(%d * channels + %d)" % (pixels, more) }}
% endmacro
% set left = elements(-(dxs | min)) | trim
% set filled = taps | selectattr("border.mode", "eq", "constant") | map(attribute="dy") | list + [0]
{# Whether the tile of rows from `top` on reads no padding above or below, and its lines have room for a vector. #}
% macro has_vectors(top)
last_vector >= {{ left }} && {{ top }} >= {{ -(filled | min) }} && {{ top }} + {{ rows + filled | max }} <= height
% endmacro
{# The rows beyond the tile that may lie outside the image. #}
% macro find_rows()
    % for mode, group in taps | rejectattr("border.mode", "eq", "constant") | groupby("border.mode")
    %   set reach = group | map(attribute="dy") | list
    %   for dy in range(reach | min, reach | max + rows) if not 0 <= dy < rows
    const int row{{ dy - dys | min }}_{{ mode }} = {{ bordered("top", dy, "height", mode) | trim }};
    %   endfor
    % endfor
% endmacro
{# The vectors at `column` in the rows from `top` on. #}
% macro make_vectors()
    % set loaded = []
    % for row in range(rows)
    %   set arguments = []
    %   for tap in taps
    %     set x, variable = sources[tap.input], name(tap, row) | trim
    %     set y = "top + %d" % (tap.dy + row)
    %     if tap.border.mode != "constant" and not 0 <= tap.dy + row < rows
    %       set y = "row%d_%s" % (tap.dy + row - dys | min, tap.border.mode)
    %     endif
    %     if variable not in loaded
    %       set _ = loaded.append(variable)
    const {{ x.type }} {{ variable }} = {{ x.read("%s + %s" % (x.pointer(y, "column"), elements(tap.dx) | trim)) if tap.dx else x.whole.load(y, "column") }};
    %     endif
    %     set _ = arguments.append(variable)
    %   endfor
    {{ on_vectors.on(arguments, then=out.whole.store("result", "top + %d" % row, "column") | join("\n")) }}
    % endfor
% endmacro
{# The element `i` of the row `y`. #}
% macro make_element()
    const int x = (uint)i / {{ channels }}, channel = (uint)i % {{ channels }};
    % for tap in taps
    %   set source, mode = sources[tap.input].scalars, tap.border.mode
    %   set across = "%s * %s + channel" % (bordered("x", tap.dx, "width", mode) | trim, channels)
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
% endmacro
// Stencil with register tiling. A work-item makes {{ rows }} rows of {{ run }} vectors. The rows load what they share once, and the
// compiler finds the sums that they share. At the image's border it goes element by element.
{{ signature }}
{
    {{ constants }}
    const int line = width * {{ channels }}, last_vector = line - {{ elements(dxs | max, out.width) }};
    % if runs_along_lines
    {{ coordinates }}
    const bool has_vectors = {{ has_vectors("top") }};
    {{ find_rows() }}

    #pragma nounroll
    for (int own = start; own < min(start + {{ run * out.width }}, line); own += {{ out.width }}) {
        // {{ "A vector that reaches the border is moved inwards, over its neighbour." if moves_inwards else "Vectors stay aligned." }}
        const int column = {{ "clamp(own, %s, last_vector)" % left if moves_inwards else "own" }};
        const bool is_vector = has_vectors && column >= {{ left }} && column <= last_vector;
        int first = own, end = min(own + {{ out.width }}, line);
        if (is_vector) {
            {{ make_vectors() }}
            if (column == own) continue;
            if (column < own) first = max(first, column + {{ out.width }});
            else end = min(end, column);
        }

        #pragma nounroll
        for (int y = top; y < min(top + {{ rows }}, height); y++)
        #pragma clang loop unroll(disable) vectorize(disable)
        for (int i = first; i < end; i++) {
            {{ make_element() }}
        }
    }
    % else

    // Each element of the border has a work-item, or a few tiles would keep all the others waiting.
    // These follow the tiles': the first and last lines, and then both ends of every line.
    if ({{ work_item }} >= items) {
        const int number = {{ work_item }} - items, in_lines = border_lines * line;
        const bool is_in_lines = number < in_lines;
        const uint place = is_in_lines ? number : number - in_lines, length = is_in_lines ? line : border_columns;
        int y = place / length, i = place % length;
        if (is_in_lines && y >= top_lines) y += height - border_lines;
        if (!is_in_lines && i >= left_columns) i += line - border_columns;
        if (y >= height) return;

        const int top = y / {{ rows }} * {{ rows }}, column = i & -{{ out.width }};
        const bool has_vectors = {{ has_vectors("top") }};
        const bool is_vector = has_vectors && column >= {{ left }} && column <= last_vector;
        const bool is_line_taken = y < top_lines || y >= height - border_lines + top_lines;
        if (is_vector || is_line_taken != is_in_lines) return;
        {{ make_element() }}
        return;
    }

    {{ coordinates }}
    const int column = start;
    if ({{ has_vectors("top") }} && column >= {{ left }} && column <= last_vector) {
        {{ find_rows() }}
        {{ make_vectors() }}
    }
    % endif
}
