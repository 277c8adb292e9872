{# The one row of `x` goes through an RMS norm, and the maps after that, as it is loaded. #}
% set stage = [group_size, 16] | min

% macro begin()
    // Each work-group finds the row's root mean square for itself.
    local float squares[{{ group_size }}];
    {{ x.type }} lanes = 0;
    for (int k = item * {{ x.width }}; k < depth; k += {{ group_size * x.width }}) {
        const {{ x.type }} value = {{ x.load("0", "k") }};
        lanes += value * value;
    }
    float total = {% for i in range(x.width) %}{{ " + " * (i > 0) }}{{ lane("lanes", i, x.width) }}{% endfor %};
    squares[item] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < {{ stage }}) {
        for (int other = item + {{ stage }}; other < {{ group_size }}; other += {{ stage }}) total += squares[other];
        squares[item] = total;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    total = 0;
    for (int other = 0; other < {{ stage }}; other++) total += squares[other];
    const float inverse_rms = 1.0f / sqrt(total / depth + {{ epsilon }});
% endmacro

{# Declares x0, the row's values from the depth `k` on. #}
% macro load(k)
    {{ x.type }} x0;
    {{ normalized.apply("%s * inverse_rms" % x.load("0", k), "0", k, then="x0 = result;") }}
% endmacro
