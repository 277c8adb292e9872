% import input_loader as inputs with context
% import weight_loader as filters with context
% import "ops/gemm/tensor_cores/multiply.cl" as multiply with context
% import "ops/gemm/tensor_cores/epilogue.cl" as epilogue with context
% if prologue
%   import "ops/gemm/tensor_cores/input_prologue.cl" as before with context
% endif
% set stage_bytes = (tile.rows + tile.columns) * tile.depth
% macro fetch(step, stage)
    if ({{ step }} < steps) {
        {{ inputs.fetch(step, stage) }}
        {{ filters.fetch(step, stage) }}
    }
    cp_async_commit_group();
% endmacro
// Implicit GEMM on tensor cores, with a multistage cp.async pipeline and sliced-K. A work-group makes {{ tile.rows }} rows
// by {{ tile.columns }} columns, and each warp {{ tile.warp_rows }} by {{ tile.warp_columns }} of them over 1/{{ tile.slices }} of the depth. That goes by in steps of {{ tile.depth }}
// bytes, which are fetched {{ stages - 1 }} steps ahead into a ring of local memory.
{{ signature }}
{
    {{ constants }}
    local uint4 ring[{{ local_bytes // 16 }}] __attribute__((aligned(128)));
    const uint x_ring = local_address(ring), w_ring = x_ring + {{ tile.rows * tile.depth }};

    const int item = get_local_id(0);
    {{ unravel("get_group_id(0)", ["group", "first_row", "first_column"], ["tiles_down", "tiles_across"], [1, tile.rows, tile.columns]) }}
    {{ unravel("item", ["slice", "warp_row", "warp_column", "lane"], [tile.warps_down, tile.warps_across, 32], [1, tile.warp_rows, tile.warp_columns, 1]) }}

    // What this work-item fetches. Rows past the end repeat others.
    {{ inputs.assign_items() }}
    {{ filters.assign_items() }}
    {{ inputs.begin() }}
    {{ filters.begin() }}

    #pragma unroll
    for (int step = 0; step < {{ stages - 1 }}; step++) {
        {{ fetch("step", "step * %d" % stage_bytes) }}
    }

    {{ before.begin() if prologue }}
    {{ multiply.begin() }}
    int stage = 0, free_stage = {{ (stages - 1) * stage_bytes }};
    #pragma unroll 1
    for (int step = 0; step < steps; step++) {
        % if prologue
        {{ before.rewrite(stages - 2) }}
        barrier(CLK_LOCAL_MEM_FENCE);
        {{ before.load_ahead("(step + 1)") }}
        % else
        cp_async_wait_group({{ stages - 2 }});
        % endif
        % for chunk in range(0, tile.depth // 16, 2 * tile.slices)
        {
            {{ multiply.load_fragments(chunk) }}
            % if loop.first
            // Here, the fetches' arithmetic hides the wait for the fragments.
            {{ fetch("(step + %d)" % (stages - 1), "free_stage") }}
            % endif
            {{ multiply.multiply_fragments() }}
        }
        % endfor
        free_stage = stage;
        stage = stage == {{ (stages - 1) * stage_bytes }} ? 0 : stage + {{ stage_bytes }};
    }

    {{ multiply.add_up_slices() if tile.slices > 1 }}

    {{ epilogue.store() }}
}
