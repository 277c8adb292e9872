% import "ops/convolution/expanded_depthwise.cl" as layers with context
% import projector as projection with context
// Fused inverted residual block. A work-group makes {{ tile.rows }} by {{ tile.columns }} pixels. For 32 channels at a time, it expands {{ halo[0] }} by {{ halo[1] }}
// into local memory, convolves those into local memory again, and adds their projection to its sums.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ layers.begin() }}
    {{ projection.begin() }}
    #pragma unroll 1
    for (int chunk = 0; chunk < chunks; chunk++) {
        % call(t, _) layers.for_each_output()
            {{ projection.keep("result", t) }}
        % endcall
        % if channels % 32
        if (row < {{ tile.rows }} && channel >= {{ channels }}) {
            % for t in range(tile.run)
            {{ projection.keep("(float4)(0)", t) }}
            % endfor
        }
        % endif
        barrier(CLK_LOCAL_MEM_FENCE);
        {{ projection.add_chunk() }}
    }
    barrier(CLK_LOCAL_MEM_FENCE);  // Without it, PoCL takes the tests below to be the same for all work-items.
    {{ projection.store() }}
}
