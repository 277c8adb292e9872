{# Copies the weights from a buffer, in which they lie column by column, into w_ring. Those past the end are zeros. #}
% from "ops/gemm/tensor_cores/swizzle.cl" import swizzled with context
% set across = tile.depth // 16
% set down = group_size // across

% macro assign_items()
    {{ unravel("item", ["w_row", "w_chunk"], [across]) }}
% endmacro

% macro begin()
    % for n in range(tile.columns // down)
    const int column{{ n }} = first_column + shuffled(w_row + {{ n * down }});
    % endfor
% endmacro

{# Starts the copies of one step, to the ring's offset `stage`. #}
% macro fetch(step, stage)
    const int w_k = (uint)({{ step }} * {{ tile.depth }} + 16 * w_chunk) / {{ x.dtype.itemsize }};
    % for n in range(tile.columns // down)
    cp_async16(w_ring + {{ stage }} + {{ swizzled("w_row + %d" % (n * down), "w_chunk") }},
        {{ weights.pointer("group", ("min(column%d, columns - 1)" if is_ragged.columns else "column%d") % n, "w_k") }},
        {{ "w_k < depth" if is_ragged.depth else "true" }}{{ " & column%d < columns" % n if is_ragged.columns }});
    % endfor
% endmacro
