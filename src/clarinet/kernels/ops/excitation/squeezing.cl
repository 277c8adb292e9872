{# A work-group pools `vectors` of channels over a block of an image. Each of its teams has a work-item for each. #}
% set teams, width = group_size // vectors, 4 * vectors

{# Runs the body for the work-item's share of the image's `tasks`, for it to add to `total`. #}
% macro for_each_task(blocks)
    const int item = get_local_id(0);
    {{ unravel("item", ["team", "vector"], [vectors]) }}
    const int channel = chunk * {{ width }} + 4 * vector;
    float4 total = 0;
    for (int task = block * {{ teams }} + team; task < tasks && channel < {{ channels }}; task += {{ blocks * teams }}) {
        {{ caller() }}
    }
% endmacro

{# Adds up the teams' `total`, and stores its product with the first layer's weights as a part. #}
% macro squeeze()
    local float4 totals[{{ group_size }}];
    local float4 pooled[{{ vectors }}];
    totals[item] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < {{ width }}) {
        float sum = 0;
        for (int other = 0; other < {{ teams }}; other++) sum += ((local float *)totals)[other * {{ width }} + item];
        ((local float *)pooled)[item] = sum / divisor;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int unit = item; unit < {{ hidden }}; unit += {{ group_size }}) {
        % for v in range(vectors)
        const float4 factors{{ v }} = {{ squeezing.load("chunk", v | string, "unit", "0") }};
        % endfor
        const float4 lanes = {% for v in range(vectors) %}{{ "+" if v }} pooled[{{ v }}] * factors{{ v }} {% endfor %};
        {{ parts.store("lanes.x + lanes.y + lanes.z + lanes.w", "image", "block * %d + chunk" % chunks, "unit") | join }}
    }
% endmacro
