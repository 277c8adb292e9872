{# The 16 bytes in which the lane `first` and the next few lie. The last load ends with the last lane. #}
% macro loaded(first, gap)
vload16(0, (p) + {{ [first * gap, 15 * (gap - 1)] | min }})
% endmacro
{# Where the lane `n` lies in those. #}
% macro place(n, first, gap)
{{ n * gap - [first * gap, 15 * (gap - 1)] | min }}
% endmacro
// Sixteen bytes that are 2 to 8 apart. They are picked as the low bytes of words, and so are already widened.
% set has_masked_loads = profile.has_avx512 and profile.inline_builtins
% if has_masked_loads
#define spread_bytes2(p) convert_uchar16(convert_uint16(as_ushort16(first_bytes(p, 31))))
% endif
% for gap in range(3 if has_masked_loads else 2, 9)
%   set count = {2: 8, 3: 4, 4: 4}.get(gap, 2)
#ifdef shuffled_halves
#define spread_bytes{{ gap }}(p) convert_uchar16((uint16)( \
%   for start in (0, 8)
%     if count == 2
    (int8)(-1, -1, 0, 0, -1, -1, 0, 0) ? \
%     endif
%     for n in range(0, 4, count)
%       set firsts = start + n, start + (n + 4) // count * count
    shuffled_halves((uint8)(as_uint4({{ loaded(firsts[0], gap) }}), as_uint4({{ loaded(firsts[1], gap) }})), \
    (int8)({% for i in range(8) %}{{ "-256 + " + place(start + i, firsts[i // 4], gap) | trim if 0 <= i % 4 - n < count else -1 }}{{ "" if loop.last else ", " }}{% endfor %})){{ ("))" if start else ", \\") if loop.last else " : \\" }}
%     endfor
%   endfor
#else
#define spread_bytes{{ gap }}(p) convert_uchar16((uint16)( \
%   for first in range(0, 16, count)
%     if gap in (2, 4)
    convert_uint{{ count }}(as_{{ "ushort8" if gap == 2 else "uint4" }}({{ loaded(first, gap) }})) >> 8 * {{ place(first, first, gap) }}{{ "))" if loop.last else ", \\" }}
%     else
    as_uint{{ count }}({{ loaded(first, gap) }}.s{% for n in range(first, first + count) %}{{ ("%x" % (place(n, first, gap) | int)) * 4 }}{% endfor %}){{ "))" if loop.last else ", \\" }}
%     endif
%   endfor
#endif
% endfor
