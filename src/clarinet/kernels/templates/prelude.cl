// What every program starts with.

% if profile.inline_builtins
% set types = "char uchar short ushort int uint long ulong float".split() + (["double"] if profile.has_float64 else [])
// PoCL calls even the simplest built-in function out of line if its library was compiled for
// another model of CPU. These replacements need Clang.
#undef min
#undef max
#undef clamp
#define min(a, b) ((b) < (a) ? (b) : (a))
#define max(a, b) ((a) < (b) ? (b) : (a))
#define clamp(x, low, high) min(max(x, low), high)

#define INLINE static inline __attribute__((overloadable, always_inline))
#define LOAD_AND_STORE(T, n) \
    typedef T##n __attribute__((aligned(sizeof(T)))) unaligned_##T##n; \
    INLINE T##n vload##n(int i, global const T *p) { return ((global const unaligned_##T##n *)p)[i]; } \
    INLINE void vstore##n(T##n v, int i, global T *p) { ((global unaligned_##T##n *)p)[i] = v; }
% for n in (2, 4, 8, 16)
#undef vload{{ n }}
#undef vstore{{ n }}
#define vload{{ n }} inline_vload{{ n }}
#define vstore{{ n }} inline_vstore{{ n }}
{% for T in types %}LOAD_AND_STORE({{ T }}, {{ n }}) {% endfor %}
% endfor

% for T in types
#undef convert_{{ T }}
#define convert_{{ T }}(x) (({{ T }})(x))
%   for n in (2, 4, 8, 16)
#undef convert_{{ T }}{{ n }}
#define convert_{{ T }}{{ n }}(x) __builtin_convertvector(x, {{ T }}{{ n }})
%   endfor
% endfor
% endif

% if profile.has_relay
// Whether another core brings `counter` to `goal` within so many looks, each some 30 ns apart.
static inline bool reaches(global int *counter, int goal, int looks)
{
    while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) != goal) {
        if (--looks == 0) return false;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#else
        for (volatile int i = 0; i < 16; i++) {}
#endif
    }
    return true;
}
% endif

// The nearest float that a half can hold, for devices that have no half arithmetic.
% for width in (1, 2, 4, 8, 16)
%   set T = vector("float", width)
static inline {{ T }} round_to_half{{ width }}(const {{ T }} x)
{
    // Adding a number 2^13 times larger pushes out the 13 bits that a half lacks.
    const {{ T }} power = as_{{ T }}(as_{{ vector("int", width) }}(x) & 0x7f800000);
    const {{ T }} shifter = clamp(power, 0x1p-14f, 0x1p16f) * 0x1p13f;
    const {{ T }} rounded = (fabs(x) + shifter) - shifter;
    return copysign(rounded > 65504.0f ? ({{ T }})(INFINITY) : rounded, x);
}
% endfor

// The error function to within 4e-5, as the tanh of a polynomial that is fitted from -4 to 4.
#define rough_erf(x) rough_erf_with_square(x, fmin((x) * (x), 16.0f))
#define rough_erf_with_square(x, square) \
    (1.0f - 2.0f * native_recip(1.0f + native_exp((x) * (2.256284f + square * (0.208162f - 0.003573f * square)))))

% if profile.dot_product
{{ profile.dot_product.source() }}
% endif

% if profile.has_tensor_cores
%   include "tensor_cores.cl"
% endif

% if profile.has_half_arithmetic
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
% endif
