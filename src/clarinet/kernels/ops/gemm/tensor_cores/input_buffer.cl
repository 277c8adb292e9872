{# Copies the input from a buffer into x_ring, in pieces of `piece` bytes. #}
% from "ops/gemm/im2col.cl" import locate_depth, locate_row, locate_tap with context
% from "ops/gemm/tensor_cores/swizzle.cl" import swizzled with context
% set across = tile.depth // piece
% set down = group_size // across

% macro assign_items()
    {{ unravel("item", ["x_row", "x_byte"], [across], [1, piece]) }}
% endmacro

% macro begin()
    % for n in range(tile.rows // down)
    {{ locate_row(n, ("mirrored(first_row + x_row + %d, rows)" if is_ragged.rows else "(first_row + x_row + %d)") % (n * down)) }}
    % endfor
% endmacro

{# Starts the copies of one step, to the ring's offset `stage`. #}
% macro fetch(step, stage)
    const int k = (uint)({{ step }} * {{ tile.depth }} + x_byte) / {{ x.dtype.itemsize }};
    {{ locate_depth("k") }}
    % for n in range(tile.rows // down)
    {
        {{ locate_tap(n) }}
        const bool is_wanted = is_inside{{ " & (k < depth)" if is_ragged.depth }};
        const uint target = x_ring + {{ stage }} + {{ swizzled("x_row + %d" % (n * down), "x_byte >> 4") }} + (x_byte & 15);
        global const {{ x.element }} *source = {{ x.pointer("group", "image%d" % n, *numbered("i", window.size | length) + ["channel"]) }};
        % if border is defined
        cp_async{{ piece }}(target, is_wanted ? source : {{ border.pointer("0") }}, true);
        % elif real_channels
        cp_async_part(target, source, is_wanted ? min(({{ real_channels }} - channel) * {{ x.dtype.itemsize }}, 16) : 0);
        % else
        cp_async{{ piece }}(target, source, is_wanted);
        % endif
    }
    % endfor
% endmacro
