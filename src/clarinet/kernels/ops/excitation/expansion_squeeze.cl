% from "ops/convolution/expanded_depthwise.cl" import convolve with context
% from "ops/excitation/squeezing.cl" import squeeze with context
// Fused pointwise and depthwise convolutions, and the squeeze after them. A work-group makes and pools 32 channels of
// {{ tile.rows }} by {{ tile.columns }} pixels, and multiplies them by the first layer's weights.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    float4 total = 0;
    {{ convolve(then="total += result;") }}
    {{ squeeze() }}
}
