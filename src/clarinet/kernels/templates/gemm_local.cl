% from "windows.cl" import locate_row, locate_cell with context
% from "products.cl" import multiply_add with context
% set rank = window.size | length
% set T, T4 = register_type(x.dtype), weights.type
{# How the work-group's loads of one step are laid over the two slabs. #}
% set x_across, w_across = tile.depth // x.width, tile.columns // 4
% set x_down, w_down = group_size // x_across, group_size // w_across
% set x_loads, w_loads = tile.rows // x_down, tile.depth // w_down
{# A work-item's 4x4 blocks lie far apart, so that its neighbours read neighbouring vectors. #}
% set blocks_down, blocks_across = tile.item_rows // 4, tile.item_columns // 4
% set items_down, items_across = tile.rows // tile.item_rows, tile.columns // tile.item_columns
// An implicit GEMM through local memory. A work-group makes {{ tile.rows }} rows by {{ tile.columns }} columns, and each
// work-item {{ tile.item_rows }} by {{ tile.item_columns }} of them. The depth goes by in slabs of {{ tile.depth }}: while one is multiplied, the next is
// fetched into registers and then written to the other half of local memory.
{{ signature }}
{
    {{ constants }}
    // Inputs are stored depth first. The spare vector spreads their scattered writes over the banks.
    local {{ T4 }} x_slab[2][{{ tile.depth }}][{{ tile.rows // 4 + 1 }}];
    local {{ T4 }} w_slab[2][{{ tile.depth }}][{{ w_across }}];

    const int item = get_local_id(0);
    {{ unravel("get_group_id(0)", ["part", "group", "first_row", "first_column"], ["groups", "tiles_down", "tiles_across"], [1, 1, tile.rows, tile.columns]) }}
    {{ unravel("item", ["down", "across"], [items_across]) }}

    // What this work-item fetches. Rows and columns past the end repeat the last.
    {{ unravel("item", ["x_row", "x_depth"], [x_across], [1, x.width]) }}
    {{ unravel("item", ["w_depth", "w_vector"], [w_across]) }}
    const int w_column = min(first_column + 4 * w_vector, (columns - 1) & ~3);
    % for n in range(x_loads)
    {{ locate_row(n, "min(first_row + x_row + %d, rows - 1)" % (n * x_down)) }}
    % endfor

    % macro exchange(multiply)
    {
        const int slab_start = (part * steps + step + 1) * {{ tile.depth }};
        const int k = slab_start + x_depth;
        {{ unravel("k", numbered("k", rank) + ["channel"], (window.size[1:] + (channels,)) if rank else []) }}
        % for n in range(x_loads)
        {{ x.type }} x{{ n }} = {{ fill }};
        {
            {{ locate_cell(n) }}
            if (is_inside & (k < depth))
                x{{ n }} = {{ x.load("group", "image%d" % n, *numbered("i", rank) + ["channel"]) }};
        }
        % endfor
        % for n in range(w_loads)
        %   set k = "slab_start + w_depth + %d" % (n * w_down)
        const {{ T4 }} w{{ n }} = {{ k }} < depth ? {{ weights.load("group", k, "w_column") }} : 0;
        % endfor

        {{ multiply }}

        const int next = (step + 1) & 1;
        % for n in range(x_loads)
        %   for i in range(x.width)
        ((local {{ T }} *)x_slab[next][x_depth + {{ i }}])[x_row + {{ n * x_down }}] = {{ lane("x%d" % n, i, x.width) }};
        %   endfor
        % endfor
        % for n in range(w_loads)
        w_slab[next][w_depth + {{ n * w_down }}][w_vector] = w{{ n }};
        % endfor
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    % endmacro

    % set multiply
    #pragma unroll
    for (int d = 0; d < {{ tile.depth }}; d++) {
        % for j in range(blocks_across)
        const {{ T4 }} b{{ j }} = w_slab[step & 1][d][across + {{ j * items_across }}];
        % endfor
        % for i in range(blocks_down)
        const {{ T4 }} a{{ i }} = x_slab[step & 1][d][down + {{ i * items_down }}];
        %   for r in range(4)
        %     for j in range(blocks_across)
        {{ multiply_add("sums[%d][%d]" % (4 * i + r, j), "a%d.s%d" % (i, r), "b%d" % j, 4) }}
        %     endfor
        %   endfor
        % endfor
    }
    % endset

    {{ T4 }} sums[{{ tile.item_rows }}][{{ blocks_across }}] = { { ({{ T4 }})(0) } };
    int step = -1;
    {{ exchange("") }}
    for (step = 0; step < steps - 1; step++)
    {{ exchange(multiply) }}
    {{ multiply }}

    #pragma unroll
    for (int r = 0; r < {{ tile.item_rows }}; r++) {
        #pragma unroll
        for (int j = 0; j < {{ blocks_across }}; j++) {
            const int row = first_row + 4 * (down + r / 4 * {{ items_down }}) + r % 4;
            const int column = first_column + 4 * (across + j * {{ items_across }});
            if (row < rows && column < columns) {
                {{ out.store("sums[r][j]", "part * groups + group", "row", "column") }}
            }
        }
    }
}
