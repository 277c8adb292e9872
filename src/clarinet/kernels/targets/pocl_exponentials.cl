// exp, tanh and erf for floats, each within 4e-7 of the true value, relative to it. exp gives 0
// below -87. The polynomials are minimax fits. The sigmoid is within 2e-6.

// A sum with this has the other term, rounded and with the bias of a float's exponent, in its lowest bits.
#define SHIFTER (0x1.8p23f + 127.0f)
% for n in widths
%   set F, U = vector("float", n), vector("uint", n)

INLINE {{ F }} power_of_two({{ F }} shifted) { return as_{{ F }}(as_{{ U }}(shifted) << 23); }

// exp(x) is 2 * half_power * (1 + excess). Returns the excess, which is small and so exact.
INLINE {{ F }} split_exp({{ F }} x, {{ F }} *half_power)
{
    const {{ F }} shifted = x * 1.442695f + (SHIFTER - 1.0f), whole = shifted - (SHIFTER - 1.0f);
    *half_power = power_of_two(shifted);
    {{ F }} rest = x - whole * 0.693359375f; // log(2) in two parts, of which the first multiplies exactly.
    rest += whole * 2.1219444e-4f;
    return rest + rest * rest * (0.49999997f + rest * (0.16666543f + rest * (0.0416672f + rest * (0.008366558f + rest * 0.0013882514f))));
}

INLINE {{ F }} inline_exp({{ F }} x)
{
    {{ F }} half_power;
    const {{ F }} excess = split_exp(at_most(at_least(x, ({{ F }})(-87.5f)), ({{ F }})(88.8f)), &half_power);
    return half_power * (2.0f * excess + 2.0f);
}

INLINE {{ F }} inline_tanh({{ F }} x)
{
    {{ F }} half_power;
    const {{ F }} excess = split_exp(at_most(2.0f * fabs(x), ({{ F }})(20.0f)), &half_power);
    const {{ F }} power = 2.0f * half_power, exp_minus_one = power * excess + (power - 1.0f);
    return as_{{ F }}(as_{{ U }}(exp_minus_one / (exp_minus_one + 2.0f)) | as_{{ U }}(x) & 0x80000000);
}

INLINE {{ F }} inline_erf({{ F }} x)
{
    // As one minus an exponential. GELU adds that one back, so the little that is left has to be right.
    const {{ F }} a = at_most(fabs(x), ({{ F }})(4.0f));
    {{ F }} half_power;
    const {{ F }} excess = split_exp(-a * erf_rate(a), &half_power), power = 2.0f * half_power;
    return as_{{ F }}(as_{{ U }}(fabs(power * excess + (power - 1.0f))) | as_{{ U }}(x) & 0x80000000);
}

// Some networks have these after every layer, so they take the short way through a power of two.
INLINE {{ F }} split_exp2({{ F }} x, float scale, {{ F }} *power)
{
    const {{ F }} shifted = x * scale + SHIFTER, rest = x * scale + (SHIFTER - shifted);
    *power = power_of_two(shifted);
    return 1.0f + rest * (0.693147f + rest * (0.24022242f + rest * (0.055507336f + rest * (0.009671513f + rest * 0.0013264727f))));
}

INLINE {{ F }} times_sigmoid({{ F }} factor, {{ F }} x)
{
    {{ F }} power;
    const {{ F }} rest = split_exp2(at_most(at_least(x, ({{ F }})(-88.8f)), ({{ F }})(20.0f)), -1.442695f, &power);
    return factor / (1.0f + power * rest);
}

INLINE {{ F }} sigmoid({{ F }} x) { return times_sigmoid(({{ F }})(1.0f), x); }

// For GELU, as twice the sigmoid of a polynomial, which takes fewer steps than erf. It is within 5e-7, not relative.
INLINE {{ F }} erf_plus_one({{ F }} x)
{
    const {{ F }} s = at_most(x * x, ({{ F }})(16.0f));
    const {{ F }} slope = 2.25676f + s * (0.20552503f + s * (-0.0003520446f + s * (-0.0012696834f + s * (0.00018847166f + s * (-1.4104947e-05f + s * (5.4528397e-07f + s * -8.543446e-09f))))));
    return times_sigmoid(({{ F }})(2.0f), x * slope);
}

// For a softmax, in which the error of 2e-6 is only that of the least weights.
INLINE {{ F }} exp_of_negative({{ F }} x)
{
    {{ F }} power;
    const {{ F }} rest = split_exp2(at_least(x, ({{ F }})(-88.0f)), 1.442695f, &power);
    return power * rest;
}
%   if profile.has_float64
%     set D = vector("double", n)
INLINE {{ D }} sigmoid({{ D }} x) { return 1.0 / (1.0 + exp(-x)); }
INLINE {{ D }} exp_of_negative({{ D }} x) { return exp(x); }
%     for name in ("exp", "tanh", "erf")
INLINE {{ D }} inline_{{ name }}({{ D }} x) { return {{ name }}(x); }
%     endfor
%   endif
% endfor

% for name in ("exp", "tanh", "erf")
#undef {{ name }}
#define {{ name }} inline_{{ name }}
% endfor
#undef native_exp
#undef native_recip
#undef native_divide
#define native_exp inline_exp
#define native_recip(x) (1.0f / (x))
#define native_divide(a, b) ((a) / (b))
