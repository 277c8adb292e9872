% from "ops/window/sliding.cl" import for_each_tap with context
% set rank = window.size | length
% set T, T4 = register_type(weights.dtype), weights.type
% set quads, vectors = tile.pixels // 4, tile.columns // 4
% set parts = group_size // (quads * vectors)
// Fused depthwise-separable convolution. A work-group takes {{ tile.pixels }} pixels: it leaves all their
// channels in local memory, and from those makes {{ tile.columns }} outputs. There, a work-item sums 4 pixels by 4
// outputs over 1/{{ parts }} of the channels.
{{ signature }}
{
    {{ constants }}
    local {{ T4 }} middle[{{ tile.pixels }}][{{ channels // 4 }}];
    local {{ T4 }} partials[{{ parts }}][{{ tile.pixels }}][{{ vectors }}];
    const int item = get_local_id(0);
    {{ unravel("get_group_id(0)", ["first_row", "first_column"], [tiles_across], [tile.pixels, tile.columns]) }}

    for (int task = item; task < {{ tile.pixels * channels // 4 }}; task += {{ group_size }}) {
        {{ unravel("task", ["pixel", "channel"], [channels // 4], [1, 4]) }}
        const int row = min(first_row + pixel, rows - 1);
        {{ unravel("row", ["image"] + numbered("o", rank), numbered("outputs", rank)) }}
        {{ x.type }} sum = 0;
        % call for_each_tap(rank)
            const {{ x.type }} value = is_inside ? {{ x.load("image", *numbered("i", rank) + ["channel"]) }} : {{ fill }};
            sum += value * {{ filters.load(*numbered("k", rank) + ["channel"]) }};
        % endcall
        {{ between.apply("sum", "row", "channel", then="middle[pixel][channel / 4] = convert_%s(result);" % T4) }}
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    {
        {{ unravel("item", ["quad", "part", "vector"], [parts, vectors], [4, 1, 1]) }}
        {{ T4 }} {{ numbered("sum", 4, " = 0") | join(", ") }};
        #pragma unroll 8
        for (int channel = part; channel < {{ channels }}; channel += {{ parts }}) {
            const {{ T4 }} weight = {{ weights.load("0", "channel", "first_column + 4 * vector") }};
            % for p in range(4)
            sum{{ p }} += ((local {{ T }} *)middle[quad + {{ p }}])[channel] * weight;
            % endfor
        }
        % for p in range(4)
        partials[part][quad + {{ p }}][vector] = sum{{ p }};
        % endfor
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    {{ unravel("item", ["pixel", "vector"], [vectors]) }}
    for (int p = pixel; p < {{ tile.pixels }}; p += {{ group_size // vectors }}) {
        const int row = first_row + p, column = first_column + 4 * vector;
        {{ T4 }} total = 0;
        for (int part = 0; part < {{ parts }}; part++) total += partials[part][p][vector];
        if (row < rows && column < {{ columns }}) {
            {{ out.store("total", "row", "column") }}
        }
    }
}
