{# A warp's sums are `down` by `across` fragments of 16 rows by 8 columns. #}
% from "ops/gemm/tensor_cores/swizzle.cl" import swizzled with context
% set down, across = tile.warp_rows // 16, tile.warp_columns // 8

% macro begin()
    {{ sum_type }}4 sums[{{ down }}][{{ across }}] = { { ({{ sum_type }}4)(0) } };
    const int a_row = warp_row + (lane & 15), a_chunk = 2 * slice + (lane >> 4);
    const int b_row = warp_column + (lane & 7) + (lane >> 4) * 8, b_chunk = 2 * slice + (lane >> 3 & 1);
% endmacro

{# Of both operands, two chunks deep from `chunk` on. #}
% macro load_fragments(chunk)
    % for i in range(down)
    const uint4 a{{ i }} = ldmatrix(x_ring + stage + {{ swizzled("a_row", "a_chunk + %d" % chunk) }} + {{ 16 * i * tile.depth }});
    % endfor
    % for j in range(across // 2)
    const uint4 b{{ j }} = ldmatrix(w_ring + stage + {{ swizzled("b_row", "b_chunk + %d" % chunk) }} + {{ 16 * j * tile.depth }});
    % endfor
% endmacro

% macro multiply_fragments()
    % for i in range(down)
    %   for j in range(across)
    sums[{{ i }}][{{ j }}] = mma_{{ x.element }}(a{{ i }}, b{{ j // 2 }}.{{ "hi" if j % 2 else "lo" }}, sums[{{ i }}][{{ j }}]);
    %   endfor
    % endfor
% endmacro

{# Runs the body for each fragment (i, j). #}
% macro for_each_fragment()
    #pragma unroll
    for (int n = 0; n < {{ down * across }}; n++) {
        const int i = n / {{ across }}, j = n % {{ across }};
        {{ caller() }}
    }
% endmacro

% macro add_up_slices()
    % set slice_size = group_size // tile.slices
    // The first slice adds up the others' sums, which pass through the ring.
    local {{ sum_type }}4 (*partials)[{{ down }}][{{ across }}][{{ slice_size }}] = (local void *)ring;
    barrier(CLK_LOCAL_MEM_FENCE);
    % call for_each_fragment()
        if (slice > 0) partials[slice - 1][i][j][item % {{ slice_size }}] = sums[i][j];
    % endcall
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice > 0) return;
    % call for_each_fragment()
        for (int other = 0; other < {{ tile.slices - 1 }}; other++) sums[i][j] += partials[other][i][j][item];
    % endcall
% endmacro
