% from "ops/attention/softmax.cl" import add_sink, end_of, normalized, start_of with context
% set tile_queries, block = group_size // 2, 64
{# A spare chunk in each row spreads the rows over the banks. #}
% set key_pitch, value_pitch = 2 * padded_depth + 16, 2 * padded_width + 16
% set stage_bytes = block * (key_pitch + value_pitch)
{# Fetches `count` rows of `source` from `first` on; those past `end` repeat the last. #}
% macro fetch_rows(source, head, target, first, count, end, chunks, order="")
    for (int i = item; i < {{ count * chunks }}; i += {{ group_size }}) {
        const int place = i / {{ chunks }}, chunk = i % {{ chunks }};
        const int row = min({{ first }} + {{ order }}(place), {{ end }} - 1);
        cp_async16({{ target }} + place * {{ 16 * chunks + 16 }} + 16 * chunk, {{ source.pointer("batch", head, "row", "8 * chunk") }}, true);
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
    local uint4 memory[{{ (2 * stage_bytes + tile_queries * key_pitch) // 16 }}];
    const uint ring = local_address(memory), query_tile = ring + {{ 2 * stage_bytes }};

    const int item = get_local_id(0), lane = item % 32, warp_row = item / 32 * 16;
    {{ coordinates }}
    const int key_head = head / {{ sharing }};
    % if has_starts or has_ends
    // Each warp finds the keys that any query of the tile sees. Shuffles take floats, which hold such counts exactly.
    float lowest = key_count, furthest = 0;
    for (int query = first_query + lane; query < min(first_query + {{ tile_queries }}, query_count); query += 32) {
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
    float peak[2] = { -INFINITY, -INFINITY }, total[2] = { 0, 0 };
    float4 sums[{{ padded_width // 8 }}] = { (float4)(0) };

    #pragma unroll 1
    for (int first_key = begin; first_key < end; first_key += {{ block }}) {
        const int parity = (first_key - begin) / {{ block }} % 2;
        const uint key_tile = ring + parity * {{ stage_bytes }}, value_tile = key_tile + {{ block * key_pitch }};
        cp_async_wait_group(0);
        if (first_key + {{ block }} < end) {
            {{ fetch_block("first_key + %d" % block, "ring + (1 - parity) * %d" % stage_bytes) }}
        }

        float4 products[{{ block // 8 }}] = { (float4)(0) };
        #pragma unroll
        for (int chunk = 0; chunk < {{ padded_depth // 8 }}; chunk += 2) {
            const uint4 a = ldmatrix(query_tile + (warp_row + lane % 16) * {{ key_pitch }} + 16 * (chunk + lane / 16));
            #pragma unroll
            for (int j = 0; j < {{ block // 8 }}; j += 2) {
                const uint4 b = ldmatrix(key_tile + (8 * j + lane % 8 + lane / 16 * 8) * {{ key_pitch }} + 16 * (chunk + lane / 8 % 2));
                products[j] = mma_half(a, b.lo, products[j]);
                products[j + 1] = mma_half(a, b.hi, products[j + 1]);
            }
        }

        float8 probabilities[2][{{ block // 32 }}];
        % for part in ("lo", "hi")
        %   set r = loop.index0
        {
            const int query = min(upper_query + {{ 8 * r }}, query_count - 1);
            const int own_start = {{ start_of("query") }}, own_end = {{ end_of("query") }};
            float8 highest = peak[{{ r }}];
            #pragma unroll
            for (int j = 0; j < {{ block // 32 }}; j++) {
                const int key = first_key + 32 * j + 8 * (lane % 4);
                float8 scores = (float8)({% for n in range(4) %}{{ ", " * (n > 0) }}products[4 * j + {{ n }}].{{ part }}{% endfor %});
                if (key < own_end) {
                    {{ scoring.apply("scores", "batch", "head", "query", "key", then="scores = result;") }}
                }
                const int8 positions = key + (int8)(0, 1, 2, 3, 4, 5, 6, 7);
                probabilities[{{ r }}][j] = {{ "positions >= own_start & " if has_starts }} positions < own_end ? scores : -INFINITY;
                highest = fmax(highest, probabilities[{{ r }}][j]);
            }
            const float4 four = fmax(highest.lo, highest.hi);
            float new_peak = fmax(fmax(four.s0, four.s1), fmax(four.s2, four.s3));
            new_peak = fmax(new_peak, shuffle_xor(new_peak, 1));
            new_peak = fmax(new_peak, shuffle_xor(new_peak, 2));

            const float shift = new_peak == -INFINITY ? 0 : new_peak, decay = native_exp(peak[{{ r }}] - shift);
            peak[{{ r }}] = new_peak;
            total[{{ r }}] *= decay;
            #pragma unroll
            for (int j = 0; j < {{ padded_width // 8 }}; j++) sums[j].{{ part }} *= decay;
            #pragma unroll
            for (int j = 0; j < {{ block // 32 }}; j++) {
                probabilities[{{ r }}][j] = native_exp(probabilities[{{ r }}][j] - shift);
                total[{{ r }}] += dot(probabilities[{{ r }}][j].lo + probabilities[{{ r }}][j].hi, (float4)(1));
            }
        }
        % endfor

        // The probabilities lie in the lanes just as the next product wants its left operand.
        #pragma unroll
        for (int k = 0; k < {{ block // 16 }}; k++) {
            const float4 upper = k % 2 ? probabilities[0][k / 2].hi : probabilities[0][k / 2].lo;
            const float4 lower = k % 2 ? probabilities[1][k / 2].hi : probabilities[1][k / 2].lo;
            const uint4 a = (uint4)(as_halves(upper.lo), as_halves(lower.lo), as_halves(upper.hi), as_halves(lower.hi));
            #pragma unroll
            for (int j = 0; j < {{ padded_width // 8 }}; j += 2) {
                const uint4 b = ldmatrix_trans(value_tile + (16 * k + lane % 16) * {{ value_pitch }} + 16 * (j + lane / 16));
                sums[j] = mma_half(a, b.lo, sums[j]);
                sums[j + 1] = mma_half(a, b.hi, sums[j + 1]);
            }
        }
    }

    % for part in ("lo", "hi")
    %   set r = loop.index0
    total[{{ r }}] += shuffle_xor(total[{{ r }}], 1);
    total[{{ r }}] += shuffle_xor(total[{{ r }}], 2);
    if (upper_query + {{ 8 * r }} < query_count) {
        {{ add_sink("total[%d]" % r, "peak[%d]" % r, "head") }}
        #pragma unroll
        for (int j = 0; j < {{ padded_width // 8 }}; j++) {
            const float2 attended = {{ normalized("sums[j]." + part, "total[%d]" % r) }};
            const int query = upper_query + {{ 8 * r }}, column = 8 * j + 2 * (lane % 4);
            % if padded_width > width
            if (column >= {{ width }}) continue;
            % endif
            {{ out.store("attended", "batch", "head", "query", "column") }}
        }
    }
    % endfor
}
