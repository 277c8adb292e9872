{# The one row of `x` is copied to local memory as floats, so that a work-group loads it once and in whole lines. #}
% import "ops/gemm/packed/rms_prologue.cl" as norm with context
{# A gap after every 32 floats puts the slices' reads in different banks. #}
% macro place(k)
(uint){{ k }} / 4 + (uint){{ k }} / 32
% endmacro

% macro begin()
    local float4 staged[{{ staged_vectors }}];
    #pragma unroll 4
    for (int k = item * 8; k < depth; k += {{ group_size * 8 }}) {
        % if epsilon
        {{ norm.load("k") }}
        % else
        const float8 x0 = {{ x.load("0", "k") }};
        % endif
        staged[{{ place("k") }}] = x0.lo;
        staged[{{ place("k") }} + 1] = x0.hi;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
% endmacro

{# Declares x0, the row's values from the depth `k` + `start` on. #}
% macro load(k, start)
    local const float4 *values = staged + {{ place(k) }} + {{ start // 4 + start // 32 }};
    const float8 x0 = (float8)(values[0], values[1]);
% endmacro
