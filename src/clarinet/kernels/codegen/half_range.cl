// Half's digits and range, for floats. A magnitude from 65,520 on rounds to infinity.
% for width in (1, 2, 4, 8, 16)
%   set T, I = vector("float", width), vector("int", width)
// Rounds as a half would, but leaves what is too large for one finite.
static inline {{ T }} narrow_to_half{{ width }}(const {{ T }} x)
{
    // Adding a number 2^13 times larger pushes out the 13 bits that a half lacks.
    const {{ T }} power = as_{{ T }}(as_{{ I }}(x) & 0x7f800000);
    const {{ T }} shifter = clamp(power, 0x1p-14f, 0x1p16f) * 0x1p13f;
    // PoCL would call `copysign` out of line.
    return as_{{ T }}(as_{{ I }}((fabs(x) + shifter) - shifter) | (as_{{ I }}(x) & INT_MIN));
}

static inline {{ T }} round_to_half{{ width }}(const {{ T }} x)
{
    const {{ T }} rounded = narrow_to_half{{ width }}(x);
    return fabs(rounded) > 65504.0f ? copysign(({{ T }})(INFINITY), x) : rounded;
}

// Raises `flag` if a finite lane is too large. That lane saturates, so that the rest of the run
// still shows which other tensors overflow.
static inline {{ T }} checked_for_half{{ width }}(const {{ T }} x, volatile global uchar *flag)
{
    const {{ T }} magnitude{{ width }} = fabs(x);
    % for n in (8, 4, 2, 1) if n < width
    const {{ vector("float", n) }} magnitude{{ n }} = larger_or_number(magnitude{{ 2 * n }}.lo, magnitude{{ 2 * n }}.hi);
    % endfor
    if (magnitude1 < 65520.0f) return x;

    // Not by `any`, which PoCL cannot call on the widest vectors.
    const {{ I }} overflows = (magnitude{{ width }} >= 65520.0f) & (magnitude{{ width }} < INFINITY);
    if ({% for i in range(width) %}{% if i %} | {% endif %}{{ lane("overflows", i, width) }}{% endfor %}) *flag = 1;
    return overflows ? copysign(({{ T }})(65504.0f), x) : x;
}
% endfor
