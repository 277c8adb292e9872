{# The left matrix of an implicit GEMM is never stored. A row is one position of the window, and a
   place along the depth is a tap of the window and a channel. #}
% from "ops/window/sliding.cl" import position, test_tap with context
% set rank = window.size | length

{# Declares image<n> and (o0_<n>, o1_<n>...): where the window is for `row`. #}
% macro locate_row(n, row)
    {{ unravel(row, ["image%d" % n] + numbered("o", rank, "_%d" % n), numbered("outputs", rank)) }}
% endmacro

{# Declares the tap (k0, k1...) and the `channel` at the depth `k`. #}
% macro locate_depth(k)
    {{ unravel(k, numbered("k", rank) + ["channel"], (window.size[1:] + (channels,)) if rank else []) }}
% endmacro

{# Declares (i0, i1...), what the tap (k0, k1...) sees from row n, and `is_inside`. #}
% macro locate_tap(n)
    % for axis in range(rank)
    const int i{{ axis }} = {{ position(axis, "o%d_%d" % (axis, n), "k%d" % axis) }};
    % endfor
    {{ test_tap(rank) }}
% endmacro
