{# Replaces the built-in `name` by one that takes vectors of more than `most` bytes in halves,
   unless they are of the type `whole`. #}
% macro by_halves(name, types, most, arity=1, returns="%s", whole=none)
%   set names = ["a", "b"][:arity]
%   for T in types if T != "double" or profile.has_float64
%     for n in widths
%       set R, V = vector(returns % T, n), vector(T, n)
INLINE {{ R }} halved_{{ name }}({{ V }} {{ names | join(", %s " % V) }}) {
%       if n == 1 or T == whole or n * (8 if T in ("double", "long", "ulong") else 4) <= most
    return {{ name }}({{ names | join(", ") }});
%       else
    return ({{ R }})(halved_{{ name }}({{ names | join(".lo, ") }}.lo), halved_{{ name }}({{ names | join(".hi, ") }}.hi));
%       endif
}
%     endfor
%   endfor
#undef {{ name }}
#define {{ name }} halved_{{ name }}
% endmacro
% set floats = "float", "double"

// In a vector, a lane that divides by zero spoils the remainders of the others.
{{ by_halves("fmod", floats, 0, 2) }}
// And one with a huge angle spoils the sines of those with small ones.
% for name in ("sin", "cos", "tan")
{{ by_halves(name, floats, 0) }}
% endfor

% if profile.has_avx512
#ifdef IS_TOLD_OF_AVX512
// The compiler still passes the widest vectors in memory, and the driver's library wants registers.
%   for name in "sqrt rsqrt exp expm1 log log1p asin acos atan sinh cosh tanh asinh acosh atanh erf".split()
{{ by_halves(name, floats, 32) }}
%   endfor
%   for name in "pow atan2 copysign fmin fmax".split()
{{ by_halves(name, floats, 32, 2) }}
%   endfor
{{ by_halves("clz", types[:8], 32) }}
{{ by_halves("mul_hi", ["uint"], 32, 2) }}

%   for T in ("int", "uint", "long", "ulong")
%     for n in widths[3:]
%       for source in floats if source != "double" or profile.has_float64
INLINE {{ T }}{{ n }} halved_convert_{{ T }}{{ n }}_sat({{ source }}{{ n }} x) { return ({{ T }}{{ n }})(convert_{{ T }}{{ n // 2 }}_sat(x.lo), convert_{{ T }}{{ n // 2 }}_sat(x.hi)); }
%       endfor
#undef convert_{{ T }}{{ n }}_sat
#define convert_{{ T }}{{ n }}_sat halved_convert_{{ T }}{{ n }}_sat
%     endfor
%   endfor

#undef vloada_half16
#undef vstorea_half16
#define vloada_half16(i, p) (float16)(vloada_half8(2 * (i), p), vloada_half8(2 * (i) + 1, p))
#define vstorea_half16(v, i, p) (vstorea_half8((v).lo, 2 * (i), p), vstorea_half8((v).hi, 2 * (i) + 1, p))
%   if profile.has_float64
#else
// Of eight doubles, one with a special exponent such as zero spoils the powers of others.
{{ by_halves("pow", floats, 32, 2, whole="float") }}
%   endif
#endif
% endif
