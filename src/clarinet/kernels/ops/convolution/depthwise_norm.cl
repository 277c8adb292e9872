% from "ops/convolution/depthwise_sums.cl" import for_each_vector with context
% set last = (window.size | length) - 1
% set pixels = teams * tile
{# Declares the `mean` and the `variance` of `count` equal sets from theirs, which lie `step` apart. Unlike a sum of
   squares, this does not cancel. #}
% macro combine(first, count, step)
    local const float2 *sets = {{ first }};
    float mean = 0, variance = 0;
    for (int i = 0; i < {{ count }}; i++) mean += sets[i * {{ step }}].x;
    mean /= {{ count }};
    for (int i = 0; i < {{ count }}; i++) {
        const float2 set = sets[i * {{ step }}];
        variance += set.y + (set.x - mean) * (set.x - mean);
    }
    variance /= {{ count }};
% endmacro
// Direct depthwise convolution, fused with a layer norm. Each of a work-group's {{ teams }} teams makes all channels of {{ tile }}
// pixels. Their statistics are combined from those of each vector, in {{ parts }} parts and then as a whole.
{{ signature }}
{
    {{ constants }}
    local float2 of_vectors[{{ pixels }}][{{ vectors }}];
    local float2 of_parts[{{ pixels }}][{{ parts }}];
    const int item = get_local_id(0);
    {{ unravel("item", ["team", "vector"], [vectors]) }}
    const int task = get_group_id(0) * {{ teams }} + team, channel = 4 * vector;
    const bool is_active = team < {{ teams }} && task < tasks;
    {{ unravel("min(task, tasks - 1)", ["image"] + numbered("o", last + 1), numbered("tiles", last + 2)[1:], [1] * (last + 1) + [tile]) }}

    float4 {{ numbered("pixel", tile, " = 0") | join(", ") }};
    if (team < {{ teams }}) {
        % call for_each_vector()
            % for t in range(tile)
            {{ between.apply("sum%d" % t, "image", *numbered("o", last) + ["min(o%d + %d, row_length - 1)" % (last, t), "channel"], then="pixel%d = result;" % t) }}
            % endfor
        % endcall
        % for t in range(tile)
        {
            const float mean = {{ "0.25f * (pixel{0}.x + pixel{0}.y + pixel{0}.z + pixel{0}.w)".format(t) if is_centered else 0 }};
            const float4 squares = (pixel{{ t }} - mean) * (pixel{{ t }} - mean);
            of_vectors[team * {{ tile }} + {{ t }}][vector] = (float2)(mean, 0.25f * (squares.x + squares.y + squares.z + squares.w));
        }
        % endfor
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int n = item; n < {{ pixels * parts }}; n += {{ group_size }}) {
        {{ unravel("n", ["pixel", "part"], [parts]) }}
        {{ combine("of_vectors[pixel] + part", vectors // parts, parts) }}
        of_parts[pixel][part] = (float2)(mean, variance);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int pixel = item; pixel < {{ pixels }}; pixel += {{ group_size }}) {
        {{ combine("of_parts[pixel]", parts, 1) }}
        of_parts[pixel][0] = (float2)(mean, rsqrt(variance + {{ epsilon }}));
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    % for t in range(tile)
    if (is_active && o{{ last }} + {{ t }} < row_length) {
        const float2 whole = of_parts[team * {{ tile }} + {{ t }}][0];
        {{ out.store("(pixel%d - whole.x) * whole.y" % t, "image", *numbered("o", last) + ["o%d + %d" % (last, t), "channel"]) }}
    }
    % endfor
}
