% macro across(operation, name)
    % for width in (8, 4, 2, 1)
    const {{ vector("float", width) }} {{ name }}{{ width }} = {{ operation.format("%s%d" % (name, 2 * width)) }};
    % endfor
% endmacro
// Rounds each block of a row to 8 bits by its own peak. The integers go in the order in which masks take levels out of
// a word. Each step of {{ step }} also gets its scale and its sum, with which a product corrects for the zero point.
{{ signature }}
{
    #pragma OPENCL FP_CONTRACT OFF
    {{ constants }}
    {{ coordinates }}
    const int end = min(start + {{ block_size }}, depth);

    float16 peak16 = 0;
    for (int k = start; k < end; k += 16) {
        const float16 values = {{ x.load("row", "k") }};
        peak16 = at_least(peak16, as_float16(as_int16(values) & 0x7fffffff));
    }
    {{ across("at_least({0}.lo, {0}.hi)", "peak") }}
    const float scale = peak1 / 127, inverse = peak1 > 0 ? 127 / peak1 : 0;

    for (int first = start; first < end; first += {{ step }}) {
        float16 sum16 = 0;
        for (int k = first; k < first + {{ step }}; k += 16) {
            // Adding this rounds to the nearest even integer, and leaves that in the lowest bits.
            const float16 shifted = {{ x.load("row", "k") }} * inverse + 0x1.8p23f;
            const {{ integers.type }} rounded = convert_{{ integers.type }}(as_int16(shifted) - 0x4b400000).s{{ order }};
            {{ integers.store("rounded", "row", "k") | join("\n") }}
            sum16 += shifted - 0x1.8p23f;
        }
        {{ across("{0}.lo + {0}.hi", "sum") }}
        const float2 pair = (float2)(scale, scale * sum1);
        {{ factors.store("pair", "row", "first / %d" % step, "0") | join("\n") }}
    }
}
