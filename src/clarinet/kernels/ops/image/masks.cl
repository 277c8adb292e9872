{# Runs the body for each element of `vector` whose lowest bit is set, with its place in `n`. #}
% macro for_each_odd(vector, width=x.width)
    % set words = width // 4
    const {{ "uint%d" % words if words > 1 else "uint" }} odd = as_{{ "uint%d" % words if words > 1 else "uint" }}({{ vector }}) & 0x01010101;
    if ({% for i in range(words) %}{{ lane("odd", i, words) }}{{ "" if loop.last else " | " }}{% endfor %}) {
        const uint bits = {% for i in range(words) %}({{ lane("odd", i, words) }} * 0x01020408 >> 24 << {{ 4 * i }}){{ "" if loop.last else " | " }}{% endfor %};
        for (uint rest = bits; rest; rest &= rest - 1) {
            const int n = lowest_bit(rest);
            {{ caller() }}
        }
    }
% endmacro

{# A vector that has a one wherever the bit of its lane is set in `bits`, and else zero. #}
% macro from_bits(bits)
    convert_{{ x.type }}((({{ vector("uint", x.width) }})({{ bits }}) >> ({{ vector("uint", x.width) }})({{ range(x.width) | join(", ") }})) & 1)
% endmacro
