% from "ops/attention/softmax.cl" import add_sink, end_of, normalized, start_of with context
% import "ops/attention/tensor_products.cl" as multiply with context
% import "targets/nvidia_warpgroups.cl" as ptx
% set tile_queries = group_size // 2
% set key_pitch, value_pitch = (padded_depth + 63) // 64 * 128, (padded_width + 63) // 64 * 128
% set stage_bytes = block * (key_pitch + value_pitch)
% set local_bytes = 2 * stage_bytes + tile_queries * key_pitch
{# Fetches `count` rows of `source` from `first` on, with zeros for those past `end`. #}
% macro fetch_rows(source, head, target, first, count, end, chunks, order="")
    #pragma unroll
    for (int n = 0; n < {{ count * chunks }}; n += {{ group_size }}) {
        const uint place = (n + item) / {{ chunks }}, chunk = (n + item) % {{ chunks }};
        const int row = {{ first }} + {{ order }}(place);
        if ({{ "place < %d" % count if count * chunks % group_size else "true" }}) {
            cp_async16({{ target }} + {{ multiply.place_of(count, "place", "chunk") }},
                {{ source.pointer("batch", head, "min(row, %s - 1)" % end, "8 * (int)chunk") }}, row < {{ end }});
        }
    }
% endmacro
% macro fetch_block(first, stage)
    {{ fetch_rows(keys, "key_head", stage, first, block, "end", padded_depth // 8, "shuffled") }}
    {{ fetch_rows(values, "key_head", "%s + %d" % (stage, block * key_pitch), first, block, "end", padded_width // 8, "shuffled") }}
    cp_async_commit_group();
% endmacro
// Flash attention on tensor cores. A warp takes 16 queries of one head through the keys, {{ block }} at a time, while the
// next block is fetched. Its online softmax keeps the highest score so far, and rescales the sums when that rises.
{{ signature }}
{
    {{ constants }}
    % if by_warpgroups
    {{ ptx.declare_local("ring", local_bytes) }}
    % else
    local uint4 memory[{{ local_bytes // 16 }}] __attribute__((aligned(128)));
    const uint ring = local_address(memory);
    % endif
    const uint query_tile = ring + {{ 2 * stage_bytes }};

    const uint item = get_local_id(0), lane = item % 32, warp_row = item / 32 * 16;
    {{ coordinates }}
    const int first_query = (tile_count - 1 - tile_number) * {{ tile_queries }};
    const int key_head = head / {{ sharing }};
    % if has_starts or has_ends
    // Each warp finds the keys that any query of the tile sees. Shuffles take floats, which hold such counts exactly.
    float lowest = key_count, furthest = 0;
    for (int query = first_query + (int)lane; query < min(first_query + {{ tile_queries }}, query_count); query += 32) {
        lowest = fmin(lowest, (float)({{ start_of("query") }}));
        furthest = fmax(furthest, (float)({{ end_of("query") }}));
    }
    % for distance in (1, 2, 4, 8, 16)
    lowest = fmin(lowest, shuffle_xor(lowest, {{ distance }}));
    furthest = fmax(furthest, shuffle_xor(furthest, {{ distance }}));
    % endfor
    const int begin = (int)lowest / {{ block }} * {{ block }}, end = (int)furthest;
    % else
    const int begin = 0, end = key_count;
    % endif
    if (begin < end) {
        {{ fetch_rows(queries, "head", "query_tile", "first_query", tile_queries, "query_count", padded_depth // 8) }}
        {{ fetch_block("begin", "ring") }}
    }

    // A lane has two queries, 8 apart, and shares each with three other lanes.
    const int upper_query = first_query + warp_row + lane / 4;
    float peak[2] = { -INFINITY, -INFINITY }, total[2] = { 0, 0 }, sums[{{ padded_width // 2 }}] = { 0 };

    #pragma unroll 1
    for (int first_key = begin, stage = 0; first_key < end; first_key += {{ block }}, stage = {{ stage_bytes }} - stage) {
        const uint key_tile = ring + stage, value_tile = key_tile + {{ block * key_pitch }};
        asm volatile("cp.async.wait_group 0;" ::: "memory");
        {{ ptx.fence_async_proxy() if by_warpgroups }}
        barrier(CLK_LOCAL_MEM_FENCE);
        % call multiply.queries_times_keys(tile_queries, block)
            if (first_key + {{ block }} < end) {
                {{ fetch_block("first_key + %d" % block, "ring + %d - stage" % stage_bytes) }}
            }
        % endcall

        // Since the keys were shuffled, a lane has eight neighbours of each 32.
        float8 scores[2][{{ block // 32 }}];
        const int own_key = first_key + 8 * (lane % 4);
        % for r in range(2)
        const int query{{ r }} = min(upper_query + {{ 8 * r }}, query_count - 1);
        const int start{{ r }} = {{ start_of("query%d" % r) }}, end{{ r }} = {{ end_of("query%d" % r) }};
        #pragma unroll
        for (int j = 0; j < {{ block // 32 }}; j++) {
            const int key = min(own_key + 32 * j, (key_count - 1) & ~7);
            const float8 eight = (float8)({% for n in range(8) %}{{ ", " * (n > 0) }}products[16 * j + {{ n // 2 * 4 + 2 * r + n % 2 }}]{% endfor %});
            {{ scoring.apply("eight", "batch", "head", "query%d" % r, "key", then="scores[%d][j] = result;" % r) }}
        }
        % endfor
        if (first_key < max(start0, start1) || first_key + {{ block }} > min(end0, end1)) {
            #pragma unroll
            for (int j = 0; j < {{ block // 32 }}; j++) {
                const int8 positions = own_key + 32 * j + (int8)(0, 1, 2, 3, 4, 5, 6, 7);
                % for r in range(2)
                scores[{{ r }}][j] = {{ "positions >= start%d & " % r if has_starts }} positions < end{{ r }} ? scores[{{ r }}][j] : -INFINITY;
                % endfor
            }
        }

        #pragma unroll
        for (int r = 0; r < 2; r++) {
            float8 highest = scores[r][0];
            #pragma unroll
            for (int j = 1; j < {{ block // 32 }}; j++) highest = fmax(highest, scores[r][j]);
            const float4 four = fmax(highest.lo, highest.hi);
            float new_peak = fmax(fmax(fmax(four.s0, four.s1), fmax(four.s2, four.s3)), peak[r]);
            new_peak = fmax(new_peak, shuffle_xor(new_peak, 1));
            new_peak = fmax(new_peak, shuffle_xor(new_peak, 2));

            const float shift = new_peak == -INFINITY ? 0 : new_peak, decay = native_exp(peak[r] - shift);
            peak[r] = new_peak;
            #pragma unroll
            for (int j = 0; j < {{ padded_width // 4 }}; j++) sums[j / 2 * 4 + 2 * r + j % 2] *= decay;
            float8 added;
            #pragma unroll
            for (int j = 0; j < {{ block // 32 }}; j++) {
                scores[r][j] = native_exp(scores[r][j] - shift);
                added = j ? added + scores[r][j] : scores[r][j];
            }
            total[r] = total[r] * decay + dot(added.lo + added.hi, (float4)(1));
        }

        // The powers lie in the lanes just as the next product wants its left operand.
        uint4 weights[{{ block // 16 }}];
        #pragma unroll
        for (int k = 0; k < {{ block // 16 }}; k++) {
            const float4 upper = k % 2 ? scores[0][k / 2].hi : scores[0][k / 2].lo;
            const float4 lower = k % 2 ? scores[1][k / 2].hi : scores[1][k / 2].lo;
            weights[k] = (uint4)(as_halves(upper.lo), as_halves(lower.lo), as_halves(upper.hi), as_halves(lower.hi));
        }
        {{ multiply.add_weighted_values(block) }}
    }

    #pragma unroll
    for (int r = 0; r < 2; r++) {
        total[r] += shuffle_xor(total[r], 1);
        total[r] += shuffle_xor(total[r], 2);
        {{ add_sink("total[r]", "peak[r]", "head") }}
        #pragma unroll
        for (int j = 0; j < {{ padded_width // 16 }}; j++) {
            // Neighbouring lanes swap a pair, so that each has four columns side by side.
            const float2 left = (float2)(sums[8 * j + 2 * r], sums[8 * j + 2 * r + 1]), right = (float2)(sums[8 * j + 2 * r + 4], sums[8 * j + 2 * r + 5]);
            const float2 given = lane % 2 ? left : right, taken = (float2)(shuffle_xor(given.x, 1), shuffle_xor(given.y, 1));
            const float4 four = lane % 2 ? (float4)(taken, right) : (float4)(left, taken);
            const float4 attended = {{ normalized("four", "total[r]") }};
            const int query = upper_query + 8 * r, column = 16 * j + 8 * (lane % 2) + 2 * (lane & 2);
            if (query < query_count && {{ "column < %d" % width if padded_width > width else "true" }}) {
                {{ out.store("attended", "batch", "head", "query", "column") }}
            }
        }
    }
}
