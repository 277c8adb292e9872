// sin and cos for floats, each within 2e-7 of the true value, relative to it. They work in double, in which two parts
// of pi reduce an angle of up to a million exactly enough. Larger angles go to the driver's functions.
% for n in widths
%   set F, D, U = vector("float", n), vector("double", n), vector("ulong", n)

// The sine of x plus `phase` times pi.
INLINE {{ F }} shifted_sine({{ F }} x, double phase)
{
    // The sum has the nearest number of half turns in its lowest bits.
    const {{ D }} wide = convert_{{ D }}(x), shifted = (wide * 0.3183098861837907 + phase) + 0x1.8p52, turns = (shifted - 0x1.8p52) - phase;
    const {{ D }} r = (wide - turns * 0x1.921fb544p1) - turns * 0x1.0b4611a626331p-33, s = r * r;
    const {{ D }} sine = r * (1 + s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s * (1.0 / 362880 + s * (-1.0 / 39916800 + s * (1.0 / 6227020800)))))));
    return convert_{{ F }}(as_{{ D }}(as_{{ U }}(sine) ^ as_{{ U }}(shifted) << 63));
}
%   for name, phase in (("sin", 0), ("cos", 0.5))
INLINE {{ F }} inline_{{ name }}({{ F }} x)
{
    const {{ vector("int", n) }} is_large{{ n }} = fabs(x) > 0x1p20f;
    % for half in (8, 4, 2, 1) if half < n
    const {{ vector("int", half) }} is_large{{ half }} = is_large{{ 2 * half }}.lo | is_large{{ 2 * half }}.hi;
    % endfor
    const {{ F }} near = shifted_sine(x, {{ phase }});
    return is_large1 ? (is_large{{ n }} ? {{ name }}(x) : near) : near;
}
INLINE {{ D }} inline_{{ name }}({{ D }} x) { return {{ name }}(x); }
%   endfor
% endfor

% for name in ("sin", "cos")
#undef {{ name }}
#define {{ name }} inline_{{ name }}
% endfor
