% import input_loader as inputs with context
% import weight_loader as filters with context
% import "ops/gemm/tensor_cores/multiply.cl" as multiply with context
% import finisher as epilogue with context
% if prologue
%   import "ops/gemm/tensor_cores/input_prologue.cl" as before with context
% endif
% set stage_bytes = (tile.rows + tile.columns) * tile.depth
% macro fetch(step, stage, with_weights=True)
    if ({{ step }} < steps) {
        {{ inputs.fetch(step, stage) }}
        {{ filters.fetch(step, stage) if with_weights }}
    }
    cp_async_commit_group();
% endmacro
{# Waits until a step has arrived, and loads its first fragments. #}
% macro start_on(step)
    % if prologue
    {{ before.rewrite(step, stages - 2) }}
    barrier(CLK_LOCAL_MEM_FENCE);
    {{ before.load_ahead("(%s + 1)" % step) }}
    % else
    cp_async_wait_group({{ stages - 2 }});
    % endif
    {{ multiply.load_fragments(0) }}
% endmacro
// Implicit GEMM on tensor cores, with a multistage cp.async pipeline and sliced-K. A work-group makes {{ tile.rows }} rows
// by {{ tile.columns }} columns, and each warp {{ tile.warp_rows }} by {{ tile.warp_columns }} of them over 1/{{ tile.slices }} of the depth. That goes by in steps of {{ tile.depth }}
// bytes, which are fetched {{ stages - 1 }} steps ahead into a ring of local memory. Fragments are double-buffered in registers.
{{ signature }}
{
    {{ constants }}
    local uint4 ring[{{ local_bytes // 16 }}] __attribute__((aligned(128)));
    const uint x_ring = local_address(ring), w_ring = x_ring + {{ tile.rows * tile.depth }};

    const int item = get_local_id(0);
    {{ unravel("get_group_id(0)", ["group", "first_row", "first_column"], ["tiles_down", "tiles_across"], [1, tile.rows, tile.columns]) }}
    {{ unravel("item", ["slice", "warp_row", "warp_column", "lane"], [tile.warps_down, tile.warps_across, 32], [1, tile.warp_rows, tile.warp_columns, 1]) }}
    {{ epilogue.load_constants() if epilogue.load_constants is defined }}

    // What this work-item fetches. Rows past the end repeat others.
    {{ inputs.assign_items() }}
    {{ filters.assign_items() }}
    {{ inputs.begin() }}
    {{ filters.begin() }}

    % if starts_on_weights
    #pragma unroll
    for (int step = 0; step < {{ stages - 1 }}; step++) {
        if (step < steps) {
            {{ filters.fetch("step", "step * %d" % stage_bytes) }}
        }
    }
    wait_for_inputs();
    % endif
    {{ epilogue.load_inputs() if epilogue.load_inputs is defined }}
    #pragma unroll
    for (int step = 0; step < {{ stages - 1 }}; step++) {
        {{ fetch("step", "step * %d" % stage_bytes, not starts_on_weights) }}
    }
    {{ epilogue.begin() }}

    {{ before.begin() if prologue }}
    {{ multiply.begin() }}
    {{ epilogue.start_sums() if epilogue.start_sums is defined }}
    int stage = 0, free_stage = {{ (stages - 1) * stage_bytes }};
    {{ start_on("0") }}
    #pragma unroll 1
    for (int step = 0; step < steps; step++) {
        % for chunk in range(0, tile.depth // 16, 2 * tile.slices)
        {
            {{ multiply.take_fragments() }}
            % if not loop.last
            {{ multiply.load_fragments(loop.nextitem) }}
            % endif
            % if loop.first
            {{ multiply.multiply_fragments() }}
            {{ fetch("(step + %d)" % (stages - 1), "free_stage") }}
            % endif
            % if loop.last
            free_stage = stage;
            stage = stage == {{ (stages - 1) * stage_bytes }} ? 0 : stage + {{ stage_bytes }};
            % if prologue or loop.first or local_bytes < stages * stage_bytes
            if (step + 1 < steps)
            % else
            // After the last step too, since a test would keep these loads from overlapping the products.
            % endif
            {
                {{ start_on("(step + 1)") }}
            }
            % endif
            % if not loop.first
            {{ multiply.multiply_fragments() }}
            % endif
        }
        % endfor
    }

    {{ epilogue.store() }}
}
