{# The loaders share their work among one warpgroup. #}
% set group_size = 128
% import "targets/nvidia_warpgroups.cl" as ptx
% import "ops/gemm/tensor_cores/input_buffer.cl" as inputs with context
% import weight_loader as filters with context
% import "ops/gemm/warpgroups/epilogue.cl" as epilogue with context
% set stages, stage_bytes = tile.stages, tile.stage_bytes
% set down = tile.rows // tile.warpgroups // 64
% macro locate_tile()
    % if goes_down_first
    {{ unravel("index", ["group", "first_column", "first_row"], ["tiles_across", "tiles_down"], [1, tile.columns, tile.rows]) }}
    % else
    {{ unravel("index", ["group", "first_row", "first_column"], ["tiles_down", "tiles_across"], [1, tile.rows, tile.columns]) }}
    % endif
% endmacro
% macro advance()
    if (++slot == {{ stages }}) slot = 0, parity ^= 1;
% endmacro
% macro pin_sums()
    % for i in range(down)
    {{ ptx.pin("sums[%d]" % i, tile.columns // 2) }}
    % endfor
% endmacro
// Implicit GEMM on Hopper's wgmma, persistent and warp-specialized. A work-group makes one tile of {{ tile.rows }} by {{ tile.columns }} after another.
// Its first warpgroup fetches their steps into a ring of {{ stages }} slots. The others multiply, in teams of {{ tile.warpgroups }}. Several
// teams take the tiles in turns, so that one's epilogue runs beside another's products.
{{ signature }}
{
    {{ constants }}
    {{ ptx.declare_local("x_ring", tile.local_bytes) }}
    const uint w_ring = x_ring + {{ tile.rows * tile.depth }};
    // Mbarriers: two for each of up to 8 slots, and one for each team.
    const uint full = x_ring + {{ stages * stage_bytes }}, empty = full + 64, turn = empty + 64;
    const int item = get_local_id(0) % 128, lane = item % 32;
    const int warpgroup = uniform_in_warp(get_local_id(0) / 128);

    if (get_local_id(0) < 8) {
        {{ ptx.init_mbarrier("full + 8 * item", 128) }}
        {{ ptx.init_mbarrier("empty + 8 * item", 4 * tile.warpgroups) }}
        {{ ptx.init_mbarrier("turn + 8 * item", 4 * tile.warpgroups) }}
        {{ ptx.fence_async_proxy() }}
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (warpgroup == 0) {
        {{ ptx.set_registers("dec", tile.registers[0]) if tile.registers }}
        {{ inputs.assign_items() }}
        {{ filters.assign_items() }}
        int slot = 0, parity = 1;
        #pragma unroll 1
        for (int index = get_group_id(0); index < tiles; index += get_num_groups(0)) {
            {{ locate_tile() }}
            {{ inputs.begin() }}
            {{ filters.begin() }}
            #pragma unroll 1
            for (int step = 0; step < steps; step++) {
                const uint stage = slot * {{ stage_bytes }}, filled = full + 8 * slot;
                {{ ptx.wait("empty + 8 * slot", "parity") }}
                {{ filters.fetch("step", "stage") }}
                {{ inputs.fetch("step", "stage") }}
                {{ ptx.arrive_after_copies("filled") }}
                {{ advance() }}
            }
        }
        asm volatile("cp.async.wait_all;" ::: "memory");
    } else {
        {{ ptx.set_registers("inc", tile.registers[1]) if tile.registers }}
        {{ unravel("(warpgroup - 1)", ["team", "warpgroup_row"], [tile.warpgroups], [1, 64 * down]) }}
        const int warp_row = warpgroup_row + item / 32 * 16;
        #pragma unroll 1
        for (uint round = team; get_group_id(0) + round * get_num_groups(0) < tiles; round += {{ tile.teams }}) {
            const int index = get_group_id(0) + round * get_num_groups(0);
            {{ locate_tile() }}
            int slot = round * steps % {{ stages }}, parity = round * steps / {{ stages }} % 2, last_slot = 0;
            float sums[{{ down }}][{{ tile.columns // 2 }}] = { { 0 } };
            {{ pin_sums() }}
            % if tile.teams > 1
            if (round > 0) {
                {{ ptx.wait("turn + 8 * team", "(round - 1) / %d %% 2" % tile.teams) }}
            }
            % endif

            #pragma unroll 1
            for (int step = 0; step < steps; step++) {
                const ulong a = {{ ptx.descriptor("x_ring + slot * %d + warpgroup_row * %d" % (stage_bytes, tile.depth)) }};
                const ulong b = {{ ptx.descriptor("w_ring + slot * %d" % stage_bytes) }};
                {{ ptx.wait("full + 8 * slot", "parity") }}
                {{ ptx.fence_async_proxy() }}
                {{ ptx.begin_products() }}
                % for chunk in range(0, tile.depth // 16, 2)
                %   for i in range(down)
                {{ ptx.wgmma("sums[%d]" % i, tile.columns, "a + %d" % (4 * tile.depth * i + chunk), "b + %d" % chunk) }}
                %   endfor
                % endfor
                {{ ptx.commit_products() }}
                // The step before is then over, and its slot is free.
                {{ ptx.wait_for_products(1) }}
                if (step > 0 && lane == 0) {{ ptx.arrive("empty + 8 * last_slot") }}
                last_slot = slot;
                {{ advance() }}
            }
            % if tile.teams > 1
            if (lane == 0) {{ ptx.arrive("turn + 8 * ((team + 1) %% %d)" % tile.teams) }}
            % endif
            {{ ptx.wait_for_products(0) }}
            {{ pin_sums() }}
            if (lane == 0) {{ ptx.arrive("empty + 8 * last_slot") }}

            {{ epilogue.store(down) }}
        }
    }
}
