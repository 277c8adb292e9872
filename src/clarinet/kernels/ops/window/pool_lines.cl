% from "ops/window/sliding.cl" import count_taps, for_each_tap with context
% set last, lanes = (window.size | length) - 1, x.width
% set combine = "maximum" if kind == "max" else "add"
% set neutral = lowest if kind == "max" else "0"
% set ints, stride, dilation = vector("int", lanes), window.stride[last], window.dilation[last]
// Separable pooling, for channels that lie in planes. A work-item makes {{ run }} pixels of a line. It pools the input's
// lines into one, and then pools along that.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    const int end = min(first + {{ run }}, row_length);
    const int origin = first * {{ stride }} - before{{ last }}, start = origin & -{{ lanes }};
    const int stop = origin + (((end - first - 1) | {{ lanes - 1 }}) * {{ stride }}) + {{ span }};
    union { {{ x.type }} vectors[{{ vectors }}]; {{ x.scalars.type }} each[{{ vectors * lanes }}]; } line;
    for (int i = start, slot = 0; i < stop; i += {{ lanes }}, slot++) {
        {{ x.type }} pooled = {{ neutral }};
        if ((uint)i < extent{{ last }}) {
            % call for_each_tap(last)
                if (is_inside) {
                    const {{ x.type }} value = {{ x.load("image", "channel", *numbered("i", last) + ["i"], fill=neutral) }};
                    pooled = {{ operation(combine, ["pooled", "value"], x.dtype, lanes) }};
                }
            % endcall
        }
        line.vectors[slot] = pooled;
    }

    #pragma nounroll
    for (int o = first; o < end; o += {{ lanes }}) {
        {{ x.type }} pooled = {{ neutral }};
        for (int k = 0; k < {{ window.size[last] }}; k++) {
            const int at = origin - start + (o - first) * {{ stride }} + k * {{ dilation }};
            const {{ x.type }} value = ({{ x.type }})({% for n in range(lanes) %}line.each[at + {{ n * stride }}]{{ "" if loop.last else ", " }}{% endfor %});
            pooled = {{ operation(combine, ["pooled", "value"], x.dtype, lanes) }};
        }
        % if kind == "mean"
        const {{ ints }} o{{ last }} = o + ({{ ints }})({{ range(lanes) | join(", ") }});
        {{ count_taps(counted, ints) }}
        pooled /= convert_{{ x.type }}(taps);
        % endif
        {{ out.store("pooled", "image", "channel", *numbered("o", last) + ["o"]) }}
    }
}
