// The correctly rounded a / b, from the driver's, which may be 2.5 units in the last place off.
% for width in (1, 2, 4, 8, 16)
%   set F, I = vector("float", width), vector("int", width)
// a - q * b, in halves of 12 bits whose products are exact, as Dekker does. Adreno has no `fma`.
static inline {{ F }} residual{{ width }}({{ F }} a, {{ F }} q, {{ F }} b)
{
#pragma OPENCL FP_CONTRACT OFF
    const {{ F }} q_high = as_{{ F }}(as_{{ I }}(q) & -4096), q_low = q - q_high;
    const {{ F }} b_high = as_{{ F }}(as_{{ I }}(b) & -4096), b_low = b - b_high;
    return a - q_high * b_high - q_high * b_low - q_low * b_high - q_low * b_low;
}
static inline {{ F }} nearest_quotient{{ width }}(const {{ F }} a, const {{ F }} b)
{
#pragma OPENCL FP_CONTRACT OFF
    // A step of Newton's method gives one of the two floats between which the quotient lies.
    const {{ F }} rough = a / b, error = residual{{ width }}(a, rough, b), near = rough + error * (1.0f / b);
    // Its residual is exact, and tells whether the other one is nearer.
    const {{ F }} rest = residual{{ width }}(a, near, b);
    const {{ F }} other = as_{{ F }}(as_{{ I }}(near) + ((as_{{ I }}(rest) ^ as_{{ I }}(a)) >> 31 | 1));
    const {{ F }} nearest = 2 * fabs(rest) > fabs((other - near) * b) ? other : near;
    return (error != 0) & (fabs(near) < INFINITY) ? nearest : rough;
}
% endfor
