% from "ops/convolution/expanded_depthwise.cl" import convolve with context
// Fused pointwise and depthwise convolutions. A work-group makes 32 channels of {{ tile.rows }} by {{ tile.columns }} pixels, from
// {{ halo[0] }} by {{ halo[1] }} that it expands into local memory.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ convolve() }}
}
