% from "windows.cl" import locate_row, locate_cell, position with context
% from "products.cl" import multiply_add with context
% set rank = window.size | length
% set T = weights.type
{# Multiplies the inputs at `address`, in which # is a row's number, by the next weights. #}
% macro step(address, total="sum", x_type=x.type, weights_type=T, read="read")
    % for r in range(tile_rows)
    const {{ x_type }} x{{ r }} = {{ x[read](address | replace("#", r)) }};
    % endfor
    % for channel in range(x.width)
    %   for v in range(vectors)
    const {{ weights_type }} w{{ channel }}_{{ v }} = {{ weights[read]("w + %d" % (v * weights.width)) }};
    %   endfor
    w += {{ pitch }};
    %   if looks_ahead
    __builtin_prefetch(ahead, 0, 2);
    ahead += ahead_step;
    %   endif
    %   for r in range(tile_rows)
    %     for v in range(vectors)
    %       set chain = "_%d" % channel if has_chains and channel else ""
    {{ multiply_add("%s%d_%d%s" % (total, r, v, chain), lane("x%d" % r, channel, x.width), "w%d_%d" % (channel, v), weights.width) }}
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
    % if in_blocks
    const int first_row = block * block_rows + row_in_block;
    if (first_row >= rows) return;
    % endif

    // Rows past the end repeat the last one and are not stored.
    % for r in range(tile_rows)
    {{ locate_row(r, "min(first_row + %d, rows - 1)" % r) }}
    {{ T }} {{ numbered("sum%d_" % r, vectors, " = 0") | join(", ") }};
    %   for chain in range(1, x.width) if has_chains
    {{ T }} {{ numbered("sum%d_" % r, vectors, "_%d = 0" % chain) | join(", ") }};
    %   endfor
    % endfor

    global const {{ weights.element }} *w = {{ weights.pointer("group", "0", "0", "0") }} + panel * panel_pitch;
    % if looks_ahead
    // Each tile of the block fetches a part of the next panel.
    global const char *ahead = (global const char *)(w + panel_pitch) + row_in_block / {{ tile_rows }} * ahead_part;
    % endif

    % if walks_interior
    // Most tiles lie along one line of the output, away from its ends, and need no test.
    % set last = rank - 1
    bool is_interior = o{{ last }}_0 + {{ tile_rows }} <= outputs{{ last }};
    %   for axis in range(rank)
    const int start{{ axis }} = {{ position(axis, "o%d_0" % axis, 0) }};
    %     set span = window.span[axis] + ((tile_rows - 1) * window.stride[axis] if axis == last else 0)
    %     if window.padding[axis] != (0, 0)
    is_interior &= (start{{ axis }} >= 0) & (start{{ axis }} + {{ span }} <= extent{{ axis }});
    %     endif
    %   endfor
    if (is_interior) {
        global const {{ x.element }} *corner = {{ x.pointer("group", "image0", *numbered("start", rank) + ["0"]) }};
        % for axis in range(rank)
        #pragma unroll 1
        for (int k{{ axis }} = 0; k{{ axis }} < {{ window.size[axis] }}; k{{ axis }}++)
        % endfor
        #pragma unroll {{ "" if channels <= 4 else 1 }}
        for (int c = 0; c < {{ channels }}; c += {{ x.width }}) {
            global const {{ x.element }} *cell = corner + ({% for axis in range(rank) %}k{{ axis }} * cell_pitch{{ axis }} + {% endfor %}c * {{ channel_pitch }});
            {{ step("cell + # * row_pitch") }}
        }
    } else
    % endif
    % for axis in range(rank)
    %   if walks_interior
    #pragma unroll 1
    %   endif
    for (int k{{ axis }} = 0; k{{ axis }} < {{ window.size[axis] }}; k{{ axis }}++)
    % endfor
    {
        global const {{ x.element }} {{ numbered("*row", tile_rows) | join(", ") }};
        % if channel_pitch != 1
        int {{ numbered("gap", tile_rows) | join(", ") }};
        % endif
        % for r in range(tile_rows)
        {
            {{ locate_cell(r) }}
            % set pixel = x.pointer("group", "image%d" % r, *numbered("i", rank) + ["0"])
            row{{ r }} = {{ "is_inside ? %s : %s" % (pixel, border.pointer("0")) if window.is_padded else pixel }};
            % if channel_pitch != 1
            gap{{ r }} = is_inside ? {{ channel_pitch }} : 0;
            % endif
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
                {{ step("row# + c", "part", vector("half", x.width), H, "read_stored") }}
            }
            % for r in range(tile_rows)
            %   for v in range(vectors)
            sum{{ r }}_{{ v }} += convert_{{ T }}(part{{ r }}_{{ v }});
            %   endfor
            % endfor
        }
        % else
        for (int c = 0; c < {{ channels }}; c += {{ x.width }}) {
            {{ step("row# + c" if channel_pitch == 1 else "row# + c * gap#") }}
        }
        % endif
    }

    % for r in range(tile_rows) if has_chains
    %   for v in range(vectors)
    sum{{ r }}_{{ v }} += {{ numbered("sum%d_%d_" % (r, v), x.width)[1:] | join(" + ") }};
    %   endfor
    % endfor
    % if overflow_flag
    // A sum that has overflowed in half is infinite or NaN by now, and so is the sum of all.
    {{ T }} total = 0;
    %   for r in range(tile_rows)
    total += {{ numbered("sum%d_" % r, vectors) | join(" + ") }};
    %   endfor
    if (!all(isfinite(total))) *({{ overflow_flag }}) = 1;
    % endif
    % set joined = out.width // weights.width
    % set S = register_type(weights.dtype, out.width)
    const {{ S }} sums[{{ vectors // joined }}][{{ tile_rows }}] = {
        % for vs in range(vectors) | batch(joined)
        { {% for r in range(tile_rows) %}({{ S }})(sum{{ r }}_{{ vs | join(", sum%d_" % r) }}), {% endfor %}},
        % endfor
    };
    // Column by column, so that what the epilogue derives from a column's constants is derived once.
    #pragma unroll {{ "" if out.is_short and not is_deep else 1 }}
    for (int v = 0; v < {{ vectors // joined }}; v++) {
        const int column = panel * {{ vectors * weights.width }} + v * {{ out.width }};
        if (column >= columns) break;
        #pragma unroll {{ "" if out.is_short and not is_deep else 1 }}
        for (int r = 0; r < {{ tile_rows }}; r++) {
            const int row = first_row + r;
            {{ out.store("sums[v][r]", "group", "row", "column") }}
            if (row + 1 == rows) break;
        }
    }
}
