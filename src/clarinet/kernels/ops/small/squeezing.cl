{# A work-group sums `vectors` of channels over its share of an image's `tasks`. The body adds a `task` to `total`. #}
% set teams, width = group_size // vectors, 4 * vectors

% macro squeeze()
    local float4 totals[{{ group_size }}];
    local float pooled[{{ width }}];
    const int item = get_local_id(0);
    {{ unravel("item", ["team", "vector"], [vectors]) }}
    const int channel = chunk * {{ width }} + 4 * vector;

    float4 total = 0;
    for (int task = block * {{ teams }} + team; task < tasks && channel < {{ channels }}; task += {{ blocks * teams }}) {
        {{ caller() }}
    }
    totals[item] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int c = item; c < {{ width }}; c += {{ group_size }}) {
        float sum = 0;
        for (int other = 0; other < {{ teams }}; other++) sum += ((local float *)totals)[other * {{ width }} + c];
        pooled[c] = sum / divisor;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // Channels past the end have pooled nothing.
    for (int unit = item; unit < {{ hidden }}; unit += {{ group_size }}) {
        float sum = 0;
        #pragma unroll
        for (int c = 0; c < {{ width }}; c++) {
            const int row = min(chunk * {{ width }} + c, {{ channels - 1 }});
            sum += pooled[c] * {{ squeezing.load("0", "row", "unit") }};
        }
        {{ parts.store("sum", "image", "block * %d + chunk" % chunks, "unit") | join }}
    }
% endmacro
