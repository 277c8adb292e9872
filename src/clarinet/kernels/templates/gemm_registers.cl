% from "windows.cl" import locate_row, locate_cell with context
% from "products.cl" import multiply_add with context
% set rank = window.size | length
% set T = weights.type
% macro step(total, x_type, weights_type, read)
    % for r in range(tile_rows)
    const {{ x_type }} x{{ r }} = {{ x[read]("row%d + c" % r) }};
    % endfor
    % for channel in range(x.width)
    %   for v in range(vectors)
    const {{ weights_type }} w{{ channel }}_{{ v }} = {{ weights[read]("w + %d" % (v * weights.width)) }};
    %   endfor
    w += {{ pitch }};
    %   for r in range(tile_rows)
    %     for v in range(vectors)
    {{ multiply_add("%s%d_%d" % (total, r, v), lane("x%d" % r, channel, x.width), "w%d_%d" % (channel, v), weights.width) }}
    %     endfor
    %   endfor
    % endfor
% endmacro
// An implicit GEMM in registers. A work-item makes {{ tile_rows }} rows by {{ vectors }} vectors of columns. At each
// step it multiplies one input from each row by the next row of a panel of weights.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    // Rows past the end repeat the last one and are not stored.
    % for r in range(tile_rows)
    {{ locate_row(r, "min(first_row + %d, rows - 1)" % r) }}
    {{ T }} {{ numbered("sum%d_" % r, vectors, " = 0") | join(", ") }};
    % endfor

    global const {{ weights.element }} *w = {{ weights.pointer("group", "0", "0", "0") }} + panel * panel_pitch;
    % for axis in range(rank)
    for (int k{{ axis }} = 0; k{{ axis }} < {{ window.size[axis] }}; k{{ axis }}++)
    % endfor
    {
        global const {{ x.element }} {{ numbered("*row", tile_rows) | join(", ") }};
        % for r in range(tile_rows)
        {
            {{ locate_cell(r) }}
            % set pixel = x.pointer("group", "image%d" % r, *numbered("i", rank) + ["0"])
            row{{ r }} = {{ "is_inside ? %s : %s" % (pixel, border.pointer("0")) if window.is_padded else pixel }};
        }
        % endfor

        % if half_run
        // Half multiplies twice as fast, but a long sum in it would lose too much.
        %   set H = vector("half", weights.width)
        for (int start = 0; start < {{ channels }}; start += {{ half_run }}) {
            % for r in range(tile_rows)
            {{ H }} {{ numbered("part%d_" % r, vectors, " = 0") | join(", ") }};
            % endfor
            for (int c = start; c < min(start + {{ half_run }}, {{ channels }}); c += {{ x.width }}) {
                {{ step("part", vector("half", x.width), H, "read_stored") }}
            }
            % for r in range(tile_rows)
            %   for v in range(vectors)
            sum{{ r }}_{{ v }} += convert_{{ T }}(part{{ r }}_{{ v }});
            %   endfor
            % endfor
        }
        % else
        for (int c = 0; c < {{ channels }}; c += {{ x.width }}) {
            {{ step("sum", x.type, T, "read") }}
        }
        % endif
    }

    const {{ T }} sums[{{ tile_rows }}][{{ vectors }}] = {
        % for r in range(tile_rows)
        { {{ numbered("sum%d_" % r, vectors) | join(", ") }} },
        % endfor
    };
    #pragma unroll {{ "" if out.is_short else 1 }}
    for (int r = 0; r < {{ tile_rows }}; r++) {
        #pragma unroll {{ "" if out.is_short else 1 }}
        for (int v = 0; v < {{ vectors }}; v++) {
            const int row = first_row + r, column = (panel * {{ vectors }} + v) * {{ weights.width }};
            if (row < rows && column < columns) {
                {{ out.store("sums[r][v]", "group", "row", "column") }}
            }
        }
    }
}
