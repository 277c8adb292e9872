{# A warp's sums are `down` by `across` fragments of 16 rows by 8 columns. #}
% from "ops/gemm/tensor_cores/swizzle.cl" import swizzled with context
% set down, across = tile.warp_rows // 16, tile.warp_columns // 8

% macro begin()
    {{ sum_type }}4 sums[{{ down }}][{{ across }}] = { { ({{ sum_type }}4)(0) } };
    uint4 {{ (numbered("next_a", down) + numbered("next_b", across // 2)) | join(", ") }};
    const int a_row = warp_row + (lane & 15), a_chunk = 2 * slice + (lane >> 4);
    const int b_row = warp_column + (lane & 7) + (lane >> 4) * 8, b_chunk = 2 * slice + (lane >> 3 & 1);
% endmacro

{# Of both operands, two chunks deep from `chunk` on. #}
% macro load_fragments(chunk)
    % for i in range(down)
    next_a{{ i }} = ldmatrix(x_ring + stage + {{ swizzled("a_row", "a_chunk + %d" % chunk) }} + {{ 16 * i * tile.depth }});
    % endfor
    % for j in range(across // 2)
    next_b{{ j }} = ldmatrix(w_ring + stage + {{ swizzled("b_row", "b_chunk + %d" % chunk) }} + {{ 16 * j * tile.depth }});
    % endfor
% endmacro

{# Those that were loaded last, which makes room for the next. #}
% macro take_fragments()
    % for name in numbered("a", down) + numbered("b", across // 2)
    const uint4 {{ name }} = next_{{ name }};
    % endfor
% endmacro

% macro multiply_fragments()
    % for i in range(down)
    %   for j in range(across)
    sums[{{ i }}][{{ j }}] = mma_{{ x.element }}(a{{ i }}, b{{ j // 2 }}.{{ "hi" if j % 2 else "lo" }}, sums[{{ i }}][{{ j }}]);
    %   endfor
    % endfor
% endmacro
