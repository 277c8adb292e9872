{# The two products of flash attention on tensor cores, by mma.sync or by wgmma. Either way a warp has 16 rows, and
   a lane four sums for each 8 columns. #}
% import "targets/nvidia_warpgroups.cl" as ptx

{# Where a chunk of 16 bytes lies in a tile of `rows`: in panels of 8 chunks, each with an XOR swizzle. #}
% macro place_of(rows, row, chunk)
(({{ chunk }}) / 8 * {{ 128 * rows }} + ({{ row }}) * 128 + 16 * ((({{ chunk }}) ^ ({{ row }})) & 7))
% endmacro

% macro add_mma(sums, j, a, b)
    {
        % set four = numbered("%s[4 * (%s) + " % (sums, j), 4, "]")
        const float4 fragment = mma_half({{ a }}, {{ b }}, (float4)({{ four | join(", ") }}));
        {% for sum in four %}{{ ", " * (not loop.first) }}{{ sum }} = fragment.s{{ loop.index0 }}{% endfor %};
    }
% endmacro

{# Declares `products`, of the warp's queries and a block of keys. The body runs while they are under way. #}
% macro queries_times_keys(tile_queries, block)
    float products[{{ block // 2 }}] = { 0 };
    % if by_warpgroups
    const ulong a = {{ ptx.descriptor("query_tile + uniform_in_warp(item / 128) * 64 * 128") }}, b = {{ ptx.descriptor("key_tile") }};
    {{ ptx.pin("products", block // 2) }}
    {{ ptx.begin_products() }}
    %   for chunk in range(0, padded_depth // 8, 2)
    {{ ptx.wgmma("products", block, "a + %d" % (chunk // 8 * 8 * tile_queries + chunk % 8), "b + %d" % (chunk // 8 * 8 * block + chunk % 8)) }}
    %   endfor
    {{ ptx.commit_products() }}
    {{ caller() }}
    {{ ptx.wait_for_products(0) }}
    {{ ptx.pin("products", block // 2) }}
    % else
    {{ caller() }}
    #pragma unroll
    for (int chunk = 0; chunk < {{ padded_depth // 8 }}; chunk += 2) {
        const uint4 a = ldmatrix(query_tile + {{ place_of(tile_queries, "warp_row + lane % 16", "chunk + lane / 16") }});
        #pragma unroll
        for (int j = 0; j < {{ block // 8 }}; j += 2) {
            const uint4 b = ldmatrix(key_tile + {{ place_of(block, "8 * j + lane % 8 + lane / 16 * 8", "chunk + lane / 8 % 2") }});
            {{ add_mma("products", "j", "a", "b.lo") }}
            {{ add_mma("products", "j + 1", "a", "b.hi") }}
        }
    }
    % endif
% endmacro

{# Adds `weights`, a fragment for each 16 keys, times the block of values to `sums`. #}
% macro add_weighted_values(block)
    % if by_warpgroups
    const ulong v = {{ ptx.descriptor("value_tile") }};
    {{ ptx.pin("sums", padded_width // 2) }}
    #pragma unroll
    for (int k = 0; k < {{ block // 16 }}; k++) asm volatile("" :: "r"(weights[k].x), "r"(weights[k].y), "r"(weights[k].z), "r"(weights[k].w));
    {{ ptx.begin_products() }}
    %   for k in range(block // 16)
    %     for first in range(0, padded_width, 64)
    {{ ptx.wgmma_of_fragment("(sums + %d)" % (first // 2), [padded_width - first, 64] | min, "weights[%d]" % k, "v + %d" % (first // 8 * block + 128 * k)) }}
    %     endfor
    %   endfor
    {{ ptx.commit_products() }}
    {{ ptx.wait_for_products(0) }}
    {{ ptx.pin("sums", padded_width // 2) }}
    % else
    #pragma unroll
    for (int k = 0; k < {{ block // 16 }}; k++) {
        #pragma unroll
        for (int j = 0; j < {{ padded_width // 8 }}; j += 2) {
            const uint4 b = ldmatrix_trans(value_tile + {{ place_of(block, "16 * k + lane % 16", "j + lane / 16") }});
            {{ add_mma("sums", "j", "weights[k]", "b.lo") }}
            {{ add_mma("sums", "j + 1", "weights[k]", "b.hi") }}
        }
    }
    % endif
% endmacro
