// The correctly rounded a / b, from the driver's, which may be 2.5 units in the last place off.
% for width in (1, 2, 4, 8, 16)
%   set F, I = vector("float", width), vector("int", width)
static inline {{ F }} nearest_quotient{{ width }}(const {{ F }} a, const {{ F }} b)
{
    // A step of Newton's method gives one of the two floats between which the quotient lies.
    const {{ F }} rough = a / b, error = fma(-rough, b, a), near = fma(error, 1.0f / b, rough);
    // Their remainders are exact, and tell which is nearer.
    const {{ F }} rest = fma(-near, b, a);
    const {{ F }} other = as_{{ F }}(as_{{ I }}(near) + ((as_{{ I }}(rest) ^ as_{{ I }}(a)) >> 31 | 1));
    const {{ F }} nearest = fabs(fma(-other, b, a)) < fabs(rest) ? other : near;
    return (error != 0) & (fabs(near) < INFINITY) ? nearest : rough;
}
% endfor
