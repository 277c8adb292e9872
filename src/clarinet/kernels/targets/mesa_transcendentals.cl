// Functions of floats, each within 6e-7 of the true value, relative to it. Mesa's erf takes private
// memory, its expm1 looks a table up, and the others fail to link with some of its libraries.
#define OVERLOAD static inline __attribute__((overloadable, always_inline))
% for n in (1, 2, 4, 8, 16)
%   set F, I, U = vector("float", n), vector("int", n), vector("uint", n)

OVERLOAD {{ F }} inline_expm1({{ F }} x)
{
    const {{ F }} tail = 1.0f / 120 + x * (1.0f / 720 + x * (1.0f / 5040 + x * (1.0f / 40320)));
    const {{ F }} series = x + x * x * (0.5f + x * (1.0f / 6 + x * (1.0f / 24 + x * tail)));
    return fabs(x) < 0.5f ? series : exp(x) - 1.0f;
}

OVERLOAD {{ F }} inline_erf({{ F }} x)
{
    const {{ F }} a = at_most(fabs(x), ({{ F }})(4.0f));
    return copysign(inline_expm1(-a * erf_rate(a)), x);
}

// The bits of 2 / pi, after a word of zeros: 32 of them, from bit `first` on.
OVERLOAD {{ U }} bits_of_two_over_pi({{ U }} first)
{
    % set words = ["0", "0xa2f9836e", "0x4e441529", "0xfc2757d1", "0xf534ddc0", "0xdb629599", "0x3c439041", "0xfe5163ab"]
    {{ U }} high = 0, low = {{ words[1] }};
    % for i in range(1, 7)
    high = first >= {{ 32 * i }} ? ({{ U }})({{ words[i] }}) : high, low = first >= {{ 32 * i }} ? ({{ U }})({{ words[i + 1] }}) : low;
    % endfor
    return high << first | low >> 1 >> ~first; // OpenCL takes a shift modulo 32.
}

// The sine of x and so many quarters of a turn, by Payne and Hanek's reduction in fixed point.
OVERLOAD {{ F }} turned_sine({{ F }} x, uint quarters)
{
    const {{ U }} bits = as_{{ U }}(fabs(x)), mantissa = (bits & 0x7fffff) | 0x800000, first = (bits >> 23) - 120;
    // Earlier bits of 2 / pi would add only whole turns. The product's top two count quarters.
    const {{ U }} middle = bits_of_two_over_pi(first + 32), partial = mantissa * middle;
    const {{ U }} low = partial + mul_hi(mantissa, bits_of_two_over_pi(first + 64));
    const {{ U }} carry = low < partial ? ({{ U }})(1) : ({{ U }})(0);
    const {{ U }} high = mantissa * bits_of_two_over_pi(first) + mul_hi(mantissa, middle) + carry + (low >> 31);
    const {{ U }} nearest = (high + (1 << 29)) >> 30;
    const {{ F }} rest = convert_{{ F }}(as_{{ I }}(high - (nearest << 30))) + convert_{{ F }}(as_{{ I }}(low)) * 0x1p-32f;

    const {{ I }} is_small = fabs(x) < 0.75f, is_negative = x < 0;
    const {{ F }} r = is_small ? x : (is_negative ? -rest : rest) * (M_PI_2_F * 0x1p-30f), s = r * r;
    const {{ U }} quadrant = quarters + (is_small ? ({{ U }})(0) : is_negative ? -nearest : nearest);
    const {{ F }} sine = r * (1.0f + s * (-1.0f / 6 + s * (1.0f / 120 + s * (-1.0f / 5040 + s * (1.0f / 362880)))));
    const {{ F }} cosine = 1.0f + s * (-0.5f + s * (1.0f / 24 + s * (-1.0f / 720 + s * (1.0f / 40320))));
    const {{ F }} value = (quadrant & 1) != 0 ? cosine : sine;
    return isfinite(x) ? ((quadrant & 2) != 0 ? -value : value) : ({{ F }})(NAN);
}

OVERLOAD {{ F }} inline_sin({{ F }} x) { return turned_sine(x, 0); }
OVERLOAD {{ F }} inline_cos({{ F }} x) { return turned_sine(x, 1); }
OVERLOAD {{ F }} inline_tan({{ F }} x) { return turned_sine(x, 0) / turned_sine(x, 1); }
#ifdef cl_khr_fp64
%   for name in ("erf", "expm1", "sin", "cos", "tan")
OVERLOAD {{ vector("double", n) }} inline_{{ name }}({{ vector("double", n) }} x) { return {{ name }}(x); }
%   endfor
#endif
% endfor

% for name in ("erf", "expm1", "sin", "cos", "tan")
#undef {{ name }}
#define {{ name }} inline_{{ name }}
% endfor
