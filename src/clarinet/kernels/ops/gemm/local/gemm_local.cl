% import input_loader as inputs with context
% import weight_loader as filters with context
% import "ops/gemm/local/multiply.cl" as multiply with context
% import "ops/gemm/local/epilogue.cl" as epilogue with context
% macro load_next_step(while_multiplying)
    {
        const int first_k = (split * steps + step + 1) * {{ tile.depth }};
        {{ inputs.fetch() }}
        {{ filters.fetch() }}

        {{ multiply.step() if while_multiplying }}

        const int next = (step + 1) & 1;
        {{ inputs.write_tile() }}
        {{ filters.write_tile() }}
        barrier(CLK_LOCAL_MEM_FENCE);
    }
% endmacro
// Implicit GEMM with double-buffered tiles in local memory, and split-K. A work-group makes {{ tile.rows }} rows by {{ tile.columns }}
// columns, and each work-item {{ tile.item_rows }} by {{ tile.item_columns }} of them. The depth goes by in steps of {{ tile.depth }}: while one is
// multiplied, the next is fetched into registers and then written to the other buffer.
{{ signature }}
{
    {{ constants }}
    // Inputs are stored depth first. The spare vector spreads their scattered writes over the banks.
    local {{ tile_type }} x_tile[2][{{ tile.depth }}][{{ tile.rows // 4 + 1 }}];
    local {{ tile_type }} w_tile[2][{{ tile.depth }}][{{ tile.columns // 4 }}];

    const int item = get_local_id(0);
    {{ unravel("get_group_id(0)", ["split", "group", "first_row", "first_column"], ["groups", "tiles_down", "tiles_across"], [1, 1, tile.rows, tile.columns]) }}
    {{ unravel("item", ["down", "across"], [tile.items_across]) }}

    // What this work-item fetches. Rows and columns past the end repeat the last.
    {{ inputs.assign_items() }}
    {{ filters.assign_items() }}
    {{ filters.begin() }}
    {{ inputs.begin() }}

    {{ multiply.declare_sums() }}
    int step = -1;
    {{ load_next_step(while_multiplying=False) }}
    for (step = 0; step < steps - 1; step++)
    {{ load_next_step(while_multiplying=True) }}
    {{ multiply.step() }}

    {{ multiply.finish() }}
    {{ epilogue.store() }}
}
