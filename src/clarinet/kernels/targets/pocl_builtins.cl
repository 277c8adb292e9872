% set types = "char uchar short ushort int uint long ulong float".split() + (["double"] if profile.has_float64 else [])
% set widths = (1, 2, 4, 8, 16)
// PoCL calls even the simplest built-in function out of line if its library was compiled for
// another model of CPU. These replacements need Clang.
#define INLINE static inline __attribute__((overloadable, always_inline))

#undef min
#undef max
#undef clamp
#define min(a, b) ((b) < (a) ? (b) : (a))
#define max(a, b) ((a) < (b) ? (b) : (a))
#define clamp(x, low, high) min(max(x, low), high)
#define larger_or_number(a, b) ((a) < (b) || (a) != (a) ? (b) : (a))
#define atomic_read(pointer) __atomic_load_n(pointer, __ATOMIC_RELAXED)
#define lowest_bit(x) __builtin_ctz(x)
#undef abs
#define abs(x) ((x) < (__typeof__(x))0 ? -(x) : (x)) // Its callers convert it back to the type of x.

#if __has_builtin(__builtin_elementwise_roundeven)
% for name, builtin in (("fabs", "abs"), ("floor", "floor"), ("ceil", "ceil"), ("rint", "roundeven"))
#undef {{ name }}
#define {{ name }}(x) __builtin_elementwise_{{ builtin }}(x)
% endfor
#endif

#define LOAD_AND_STORE(T, n) \
    typedef T##n __attribute__((aligned(sizeof(T)))) unaligned_##T##n; \
    INLINE T##n vload##n(int i, global const T *p) { return ((global const unaligned_##T##n *)p)[i]; } \
    INLINE void vstore##n(T##n v, int i, global T *p) { ((global unaligned_##T##n *)p)[i] = v; }
% for n in widths[1:]
#undef vload{{ n }}
#undef vstore{{ n }}
#define vload{{ n }} inline_vload{{ n }}
#define vstore{{ n }} inline_vstore{{ n }}
{% for T in types %}LOAD_AND_STORE({{ T }}, {{ n }}) {% endfor %}
% endfor

// OpenCL's widest vector of bytes fills only half a register of AVX2, and a quarter of one of AVX-512.
% for n in ((32, 64) if profile.has_avx512 else (32,))
%   for T in types[:6]
typedef {{ T }} {{ T }}{{ n }} __attribute__((ext_vector_type({{ n }})));
LOAD_AND_STORE({{ T }}, {{ n }})
#define convert_{{ T }}{{ n }}(x) __builtin_convertvector(x, {{ T }}{{ n }})
%   endfor
% endfor

% for T in types
#undef convert_{{ T }}
#define convert_{{ T }}(x) (({{ T }})(x))
%   for n in widths[1:]
#undef convert_{{ T }}{{ n }}
#define convert_{{ T }}{{ n }}(x) __builtin_convertvector(x, {{ T }}{{ n }})
%   endfor
% endfor

#if defined(__F16C__)
% for space in ("global", "local", "private")
INLINE float8 inline_vloada_half8(int i, {{ space }} const half *p) { return __builtin_ia32_vcvtph2ps256((({{ space }} const short8 *)p)[i]); }
INLINE void inline_vstorea_half8(float8 x, int i, {{ space }} half *p) { (({{ space }} short8 *)p)[i] = __builtin_ia32_vcvtps2ph256(x, 0); }
% endfor
#undef vloada_half8
#undef vstorea_half8
#define vloada_half8 inline_vloada_half8
#define vstorea_half8 inline_vstorea_half8
#endif

// The printer has already turned NaN into zero.
% for T, low, high in (("char", -128, 127), ("uchar", 0, 255), ("short", -32768, 32767), ("ushort", 0, 65535))
%   for n in widths
%     set V, name = vector(T, n), "convert_%s_sat" % vector(T, n)
%     for source in ["float"] + (["double"] if profile.has_float64 else [])
INLINE {{ V }} inline_{{ name }}({{ vector(source, n) }} x) { return convert_{{ V }}(convert_{{ vector("int", n) }}(clamp(x, ({{ vector(source, n) }})({{ low }}), ({{ vector(source, n) }})({{ high }})))); }
%     endfor
#undef {{ name }}
#define {{ name }} inline_{{ name }}
%   endfor
% endfor

% for n in widths
INLINE int inline_all({{ vector("int", n) }} x)
{
%   if n == 8
#if defined(__AVX__)
    return __builtin_ia32_movmskps256(as_float8(x)) == 255;
#endif
%   endif
    return {{ "x < 0" if n == 1 else "inline_all(x.lo & x.hi)" }};
}
% endfor
#undef all
#define all inline_all

#if defined(__AVX2__)
#define packed_bytes8(a, b, c, d) __builtin_astype(__builtin_ia32_packuswb256(__builtin_ia32_packssdw256(a, b), __builtin_ia32_packssdw256(c, d)), uint8)
// Each half of the result has those bytes of that half of `x` which `order` names. A negative one names zero.
#define shuffled_halves(x, order) as_uint8(__builtin_ia32_pshufb256(__builtin_astype(x, char32), __builtin_astype(order, char32)))
#endif

% if profile.has_avx512
#define packed_bytes16(a, b, c, d) __builtin_astype(__builtin_ia32_packuswb512(__builtin_ia32_packssdw512(a, b), __builtin_ia32_packssdw512(c, d)), char64)
// LLVM would take a shuffle that it knows apart, into several of half the width.
#define HIDE(order) {{ '' if profile.aborts_on_assembly else '__asm__("" : "+v"(order))' }}
INLINE ushort32 shuffled_quarters(char64 x, char64 order)
{
    HIDE(order);
    return __builtin_astype(__builtin_ia32_pshufb512(x, order), ushort32);
}
INLINE uchar64 joined_shorts(ushort32 a, ushort32 b, short32 order)
{
    HIDE(order);
    return __builtin_astype(__builtin_ia32_vpermi2varhi512(__builtin_astype(a, short32), order, __builtin_astype(b, short32)), uchar64);
}
#define store_first64(x, p) vstore64(x, 0, p)
#define store_first32(x, p) vstore32((x).lo, 0, p)
#define store_first16(x, p) vstore16((x).lo.lo, 0, p)
// So many of the 32 bytes at `p`, and zeros. The others are not touched.
#define first_bytes(p, count) __builtin_ia32_loaddquqi256_mask((const void *)(size_t)(p), (char32)0, (1u << count) - 1)
% endif

// Adding 2**23 rounds a float, and leaves the integer in its lowest bits. NaN is not above zero.
% for n in widths
%   set F = vector("float", n)
#define nearest_byte{{ n }}(x) convert_{{ vector("uchar", n) }}(as_{{ vector("uint", n) }}(at_most(max(({{ F }})(0.0f), x), ({{ F }})(255.0f)) + 0x1p23f))
% endfor

% if not profile.aborts_on_assembly
#if defined(__AVX512F__)
#define ODD_LANES(x) (x).s1133557799bbddff
// The even or the odd lanes of two vectors, in turns.
#define EVEN_PAIRS 0, 16, 2, 18, 4, 20, 6, 22, 8, 24, 10, 26, 12, 28, 14, 30
#define ODD_PAIRS 1, 17, 3, 19, 5, 21, 7, 23, 9, 25, 11, 27, 13, 29, 15, 31
INLINE long8 even_products(int16 a, int16 b)
{
    long8 products;
    __asm__("vpmuldq %2, %1, %0" : "=v"(products) : "v"(a), "v"(b));
    return products;
}
#endif
% endif

// The compiler does not find these instructions by itself. x86's maximum and minimum give their
// second operand if that is NaN, and its widening multiplication takes every other lane.
% for n in widths
%   set F, I = vector("float", n), vector("int", n)
%   for name, extreme, sign in (("at_least", "max", "<"), ("at_most", "min", ">"))
INLINE {{ F }} {{ name }}({{ F }} x, {{ F }} bound)
{
%     if n >= 8
#if defined(__AVX__) && !defined(__AVX512F__)
%       if n == 8
    return __builtin_ia32_{{ extreme }}ps256(bound, x);
%       else
    return ({{ F }})({{ name }}(x.lo, bound.lo), {{ name }}(x.hi, bound.hi));
%       endif
#endif
%     endif
    return x {{ sign }} bound ? bound : x;
}
INLINE {{ I }} {{ name }}({{ I }} x, {{ I }} bound)
{
#if __has_builtin(__builtin_elementwise_max)
    return __builtin_elementwise_{{ extreme }}(x, bound);
#endif
    return {{ extreme }}(x, bound);
}
%   endfor
INLINE {{ I }} high_multiply{{ n }}({{ I }} a, {{ I }} b)
{
%   if n == 16 and not profile.aborts_on_assembly
#if defined(__AVX512F__)
    const long8 even = even_products(a, b) + (1 << 30), odd = even_products(ODD_LANES(a), ODD_LANES(b)) + (1 << 30);
    return __builtin_shufflevector(as_int16(even << 1), as_int16(odd << 1), ODD_PAIRS);
#endif
%   endif
%   if n >= 8
#if defined(__AVX2__)
%     if n == 8
    const long4 even = __builtin_ia32_pmuldq256(a, b) + (1 << 30);
    const long4 odd = __builtin_ia32_pmuldq256(a.s11335577, b.s11335577) + (1 << 30);
    return __builtin_shufflevector(as_int8(as_ulong4(even) >> 31), as_int8(odd + odd), 0, 9, 2, 11, 4, 13, 6, 15);
%     else
    return ({{ I }})(high_multiply8(a.lo, b.lo), high_multiply8(a.hi, b.hi));
%     endif
#endif
%   endif
%   set L = vector("long", n)
    return convert_{{ I }}(convert_{{ L }}(a) * convert_{{ L }}(b) + (1 << 30) >> 31);
}
// As high_multiply, then a shift by two or more that rounds halves up, and then adding a zero point.
INLINE {{ I }} rescale_once({{ I }} a, {{ I }} b, {{ I }} shift, {{ I }} zero)
{
%   if n == 16 and not profile.aborts_on_assembly
#if defined(__AVX512F__)
    // One addition, of a number that a whole column shares, rounds twice and adds the zero point.
    const int16 half_and_zero = 2 * zero + 1 << shift - 2, first_half = 1 << 30;
    const long8 even = even_products(a, b) + as_long8(__builtin_shufflevector(first_half, half_and_zero, EVEN_PAIRS));
    const long8 odd = even_products(ODD_LANES(a), ODD_LANES(b)) + as_long8(__builtin_shufflevector(first_half, half_and_zero, ODD_PAIRS));
    return __builtin_shufflevector(as_int16(even), as_int16(odd), ODD_PAIRS) >> shift - 1;
#endif
%   endif
    {{ I }} high = convert_{{ I }}(convert_{{ L }}(a) * convert_{{ L }}(b) + (1 << 30) >> 32);
%   if n >= 8
#if defined(__AVX2__)
%     if n == 8
    const long4 even = __builtin_ia32_pmuldq256(a, b) + (1 << 30);
    const long4 odd = __builtin_ia32_pmuldq256(a.s11335577, b.s11335577) + (1 << 30);
    high = __builtin_shufflevector(as_int8(even), as_int8(odd), 1, 9, 3, 11, 5, 13, 7, 15);
%     else
    return ({{ I }})(rescale_once(a.lo, b.lo, shift.lo, zero.lo), rescale_once(a.hi, b.hi, shift.hi, zero.hi));
%     endif
#endif
%   endif
    return high + (2 * zero + 1 << shift - 2) >> shift - 1;
}
INLINE {{ I }} multiply_and_shift{{ n }}({{ I }} a, {{ I }} b, {{ I }} shift)
{
    const {{ L }} product = convert_{{ L }}(a) * convert_{{ L }}(b), bits = convert_{{ L }}(shift);
    const {{ L }} rounded = abs(product) + (({{ L }})1 << bits >> 1) >> bits;
    return convert_{{ I }}(product < 0 ? -rounded : rounded);
}
% endfor

% include "targets/pocl_split_vectors.cl"
% include "targets/pocl_exponentials.cl"
% if profile.has_float64
%   include "targets/pocl_sines.cl"
% endif
