{# Applies the fused maps to the tile's sums and stores them, in vectors that may join several. #}
% macro store()
    {{ written_out() if spills_arrays else in_loops() }}
% endmacro

{# The tile below is the next in this panel. Its lines of the result are fetched while this one multiplies. #}
% macro prefetch_next_tile()
    % set panel_width = vectors * weights.width
    % for r in range(tile_rows, 2 * tile_rows)
    %   for column in range(0, panel_width, 64 // out.destination.dtype.itemsize)
    {{ out.prefetch("group", "first_row + %d" % r, "panel * %d + %d" % (panel_width, column)) }}
    %   endfor
    % endfor
% endmacro

% macro written_out()
    % for v in range(vectors)
    %   for r in range(tile_rows)
    {
        const int row = first_row + {{ r }}, column = panel * {{ vectors * out.width }} + {{ v * out.width }};
        if (row < rows && column < columns)
        {{ out.store("sum%d_%d" % (r, v), "group", "row", "column") }}
    }
    %   endfor
    % endfor
% endmacro

% macro in_loops()
    % set joined = out.width // weights.width
    % set S = register_type(weights.dtype, out.width)
    % set unrolling = "" if out.is_short else 1
    {{ "const" if out.is_short else rolled_array }} {{ S }} sums[{{ vectors // joined }}][{{ tile_rows }}] = {
        % for vs in range(vectors) | batch(joined)
        { {% for r in range(tile_rows) %}({{ S }})(sum{{ r }}_{{ vs | join(", sum%d_" % r) }}), {% endfor %}},
        % endfor
    };
    // Column by column, so that what the epilogue derives from a column's constants is derived once.
    #pragma unroll {{ unrolling }}
    for (int v = 0; v < {{ vectors // joined }}; v++) {
        const int column = panel * {{ vectors * weights.width }} + v * {{ out.width }};
        if (column >= columns) break;
        #pragma unroll {{ unrolling }}
        for (int r = 0; r < {{ tile_rows }}; r++) {
            const int row = top + r;
            {{ out.store("sums[v][r]", "group", "row", "column") }}
            % if not overlaps
            if (row + 1 == bottom) break;
            % endif
        }
    }
% endmacro
