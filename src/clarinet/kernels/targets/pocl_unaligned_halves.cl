// Before PoCL 7.2, these built-in functions crash unless the whole vector is aligned. So the bits
// pass through a private value, which is.
% for n in (2, 4, 8, 16)
static inline float{{ n }} load_unaligned_half{{ n }}(const int i, global const half *pointer)
{
    const ushort{{ n }} bits = vload{{ n }}(i, (global const ushort *)pointer);
    return vloada_half{{ n }}(0, (private const half *)&bits);
}
static inline void store_unaligned_half{{ n }}(const float{{ n }} x, const int i, global half *pointer)
{
    ushort{{ n }} bits;
    vstorea_half{{ n }}(x, 0, (private half *)&bits);
    vstore{{ n }}(bits, i, (global ushort *)pointer);
}
#undef vload_half{{ n }}
#undef vstore_half{{ n }}
#define vload_half{{ n }} load_unaligned_half{{ n }}
#define vstore_half{{ n }} store_unaligned_half{{ n }}
% endfor
