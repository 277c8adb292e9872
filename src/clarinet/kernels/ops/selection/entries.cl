{# The rows that are being sorted: their values are `x`, and they may come with `positions`. #}
% set key_type = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}[4 if x.dtype.char == "e" else x.dtype.itemsize]

% macro position_of(place)
{{ positions.load("row", place) if positions is defined else place }}
{%- endmacro %}

{# Declares `name` as what `source` has at `place` of the row. NaN ranks with minus infinity. #}
% macro declare_value(name, place, source=x.scalars)
    {{ source.type }} {{ name }} = {{ source.load("row", place) }};
    % if x.dtype.kind == "f"
    {{ name }} = {{ name }} != {{ name }} ? ({{ source.type }})(-INFINITY) : {{ name }};
    % endif
% endmacro

{# Declares `key`, an unsigned integer that is the higher, the higher the value at `place` is. #}
% macro declare_key(place)
    % set sign = "((%s)1 << 8 * sizeof(%s) - 1)" % (key_type, key_type)
    {{ declare_value("value", place) }}
    % if x.dtype.kind == "f"
    const {{ key_type }} bits = as_{{ key_type }}(value);
    const {{ key_type }} key = bits & {{ sign }} ? -bits : bits | {{ sign }};  // Both zeros get the same.
    % else
    const {{ key_type }} key = ({{ key_type }})value{{ " ^ " + sign if x.dtype.kind == "i" }};
    % endif
% endmacro

{# Declares `digit`, the byte of `key` at `shift`. It is inverted, so that the highest key goes first. #}
% macro declare_digit()
    const int digit = ~(key >> shift) & 255;
% endmacro

{# Declares `row`, `block`, `start` and `end`, for a task that takes one of the row's `blocks`. #}
% macro declare_block()
    const int row = task / blocks, block = task % blocks;
    const int start = length / blocks * block, end = block + 1 < blocks ? start + length / blocks : length;
% endmacro
