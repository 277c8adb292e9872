% set slices, depth_slices = group_size // across, group_size // vectors
% set ahead = [(hidden + depth_slices - 1) // depth_slices, 4] | min
// Excite. A work-group adds up the parts of an image's hidden layer, and from that makes {{ 4 * vectors }} gates with sliced-K.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    local float hidden[{{ slices }}][{{ hidden }}];
    local float4 sums[{{ depth_slices }}][{{ vectors }}];
    const int item = get_local_id(0);
    {{ unravel("item", ["slice", "vector"], [vectors]) }}
    const int column = first_column + 4 * vector;

    // The first weights are on their way while the hidden layer is finished.
    % for i in range(ahead)
    const float4 weight{{ i }} = {{ weights.load("0", "min(slice + %d, %d)" % (i * depth_slices, hidden - 1), "column") }};
    % endfor
    wait_for_inputs();

    for (int unit = item % {{ across }}; unit < {{ hidden }}; unit += {{ across }}) {
        float sum = 0;
        #pragma unroll 8
        for (int part = item / {{ across }}; part < count; part += {{ slices }}) sum += {{ parts.load("image", "part", "unit") }};
        hidden[item / {{ across }}][unit] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int unit = item; unit < {{ hidden }}; unit += {{ group_size }}) {
        float sum = 0;
        for (int other = 0; other < {{ slices }}; other++) sum += hidden[other][unit];
        {{ between.apply("sum", "image", "unit", then="hidden[0][unit] = result;") }}
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float4 sum = 0;
    % for i in range(ahead)
    if (slice + {{ i * depth_slices }} < depth) sum += hidden[0][slice + {{ i * depth_slices }}] * weight{{ i }};
    % endfor
    #pragma unroll 4
    for (int unit = slice + {{ ahead * depth_slices }}; unit < depth; unit += {{ depth_slices }}) sum += hidden[0][unit] * {{ weights.load("0", "unit", "column") }};
    sums[slice][vector] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice == 0 && column < columns) {
        for (int other = 1; other < {{ depth_slices }}; other++) sum += sums[other][vector];
        {{ out.store("sum", "image", "column") }}
    }
}
