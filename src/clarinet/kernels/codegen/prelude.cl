// What every program starts with.

% if profile.has_avx512
%   include "targets/pocl_avx512.cl"
% endif

// From 0 to 4, erf(a) is 1 - exp(-a * erf_rate(a)). This is a minimax fit.
#define erf_rate(a) (1.1283792f + a * (0.63661605f + a * (0.102810495f + a * (-0.019273179f + a * (5.4221706e-05f + a * (0.0014612459f + a * (-0.00052498863f + a * (8.8634566e-05f + a * -6.1349137e-06f))))))))

% if profile.inline_builtins
%   include "targets/pocl_builtins.cl"
% else
#define at_least(x, bound) ((x) < (bound) ? (bound) : (x))
#define at_most(x, bound) ((x) > (bound) ? (bound) : (x))
#define larger_or_number fmax
#define atomic_read(pointer) atomic_or(pointer, 0)
#define lowest_bit(x) (31 - clz((x) & -(x)))
#define exp_of_negative exp
#define sigmoid(x) (1.0f / (1.0f + exp(-(x))))
%   for width in (1, 2, 4, 8, 16)
#define nearest_byte{{ width }}(x) convert_{{ vector("uchar", width) }}_sat((x) == (x) ? rint(x) : ({{ vector("float", width) }})(0.0f))
%   endfor

// Requantizing, without a 64-bit type, which most GPUs emulate and some lack. NVIDIA's make such a product in one instruction.
%   for width in (1, 2, 4, 8, 16)
%     set I, U, L = vector("int", width), vector("uint", width), vector("long", width)
%     set wide_product = "convert_%s(a) * convert_%s(b) + (1 << 30)" % (L, L)
static inline {{ I }} high_multiply{{ width }}(const {{ I }} a, const {{ I }} b)
{
%     if profile.has_wide_multiply
    return convert_{{ I }}({{ wide_product }} >> 31);
%     else
    // The product's high half, doubled, and the top two bits of its low half, rounded.
    return as_{{ I }}(as_{{ U }}(mul_hi(a, b)) * 2 + (((as_{{ U }}(a) * as_{{ U }}(b) >> 30) + 1) >> 1));
%     endif
}
%     if profile.has_wide_multiply
static inline __attribute__((overloadable)) {{ I }} rescale_once(const {{ I }} a, const {{ I }} b, const {{ I }} shift, const {{ I }} zero)
{
    return convert_{{ I }}({{ wide_product }} >> 32) + (2 * zero + 1 << shift - 2) >> shift - 1;
}
%     endif
static inline {{ I }} multiply_and_shift{{ width }}(const {{ I }} a, const {{ I }} b, const {{ I }} shift)
{
    // On the product's magnitude. OpenCL takes a shift modulo 32.
    const {{ U }} low = abs(a) * abs(b), high = mul_hi(abs(a), abs(b)), n = as_{{ U }}(shift);
    const {{ U }} whole = shift < 32 ? low >> n | high << 1 << ~n : high >> n;
    const {{ U }} rounded = whole + ((shift > 32 ? high : low) >> n - 1 & min(n, ({{ U }})(1)));
    return as_{{ I }}((a ^ b) < 0 ? -rounded : rounded);
}
%   endfor
%   if profile.replaces_transcendentals
%     include "targets/mesa_transcendentals.cl"
%   endif
% endif

// For each four lanes, those of a, b, c and d as saturated bytes.
#define packed_bytes4(a, b, c, d) as_uint4(convert_uchar16(clamp((int16)(a, b, c, d), (int16)(0), (int16)(255))))
#ifndef packed_bytes8
#define packed_bytes8(a, b, c, d) (uint8)(packed_bytes4(a.lo, b.lo, c.lo, d.lo), packed_bytes4(a.hi, b.hi, c.hi, d.hi))
#endif

% if profile.runs_items_in_turn
%   include "codegen/spread_bytes.cl"
% endif

% if profile.reserves_quad
#undef quad
#define quad first_of_four
% endif
% if profile.needs_aligned_halves
%   include "targets/pocl_unaligned_halves.cl"
% endif

% include "codegen/half_range.cl"

% if profile.has_exact_division
%   for width in (1, 2, 4, 8, 16)
#define nearest_quotient{{ width }}(a, b) ((a) / (b))
%   endfor
% else
%   include "codegen/nearest_quotient.cl"
% endif

// Before this, a kernel reads only constants. As a step of a megakernel, it waits for the earlier ones only there.
#define wait_for_inputs()

// The position inside an axis of `extent` that stands for `at`.
static inline int clamped(int at, int extent) { return min(max(at, 0), extent - 1); }
static inline int reflected(int at, int extent)
{
    const int period = max(2 * (extent - 1), 1);
    at = max(at, -at);
    if (at > period) at %= period;
    return min(at, period - at);
}

// The error function to within 4e-5, as the tanh of a polynomial that is fitted from -4 to 4.
#define approximate_erf(x) approximate_erf_with_square(x, fmin((x) * (x), 16.0f))
#define approximate_erf_with_square(x, square) \
    (1.0f - 2.0f * native_recip(1.0f + native_exp((x) * (2.256284f + square * (0.208162f - 0.003573f * square)))))

% for dot in (profile.dot_product.with_wider if profile.dot_product else ())
{{ dot.source() }}
% endfor

% if profile.sub_groups
{{ profile.sub_groups.source() }}
% endif
% if profile.has_tensor_cores
%   include "targets/nvidia_tensor_cores.cl"
% endif

% if profile.has_half_arithmetic
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
// Intel's compiler does not contract half arithmetic by itself, and Mesa has no `fma` for it.
#ifdef cl_intel_required_subgroup_size
#define half_multiply_add fma
#else
#define half_multiply_add(a, b, c) ((a) * (b) + (c))
#endif
% endif
