% set slices, depth_slices = group_size // across, group_size // vectors
// Excite. A work-group adds up the parts of an image's hidden layer, and from that makes {{ 4 * vectors }} gates with sliced-K.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    local float hidden[{{ slices }}][{{ hidden }}];
    local float4 sums[{{ depth_slices }}][{{ vectors }}];
    const int item = get_local_id(0);

    for (int unit = item % {{ across }}; unit < {{ hidden }}; unit += {{ across }}) {
        float sum = 0;
        #pragma unroll 8
        for (int part = item / {{ across }}; part < count; part += {{ slices }}) sum += {{ parts.load("image", "part", "unit") }};
        hidden[item / {{ across }}][unit] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int unit = item; unit < {{ hidden }}; unit += {{ group_size }}) {
        float sum = 0;
        for (int slice = 0; slice < {{ slices }}; slice++) sum += hidden[slice][unit];
        {{ between.apply("sum", "image", "unit", then="hidden[0][unit] = result;") }}
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    {{ unravel("item", ["slice", "vector"], [vectors]) }}
    const int column = first_column + 4 * vector;
    float4 sum = 0;
    #pragma unroll 4
    for (int unit = slice; unit < depth; unit += {{ depth_slices }}) sum += hidden[0][unit] * {{ weights.load("0", "unit", "column") }};
    sums[slice][vector] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice == 0 && column < columns) {
        for (int other = 1; other < {{ depth_slices }}; other++) sum += sums[other][vector];
        {{ out.store("sum", "image", "column") }}
    }
}
