// NVIDIA's tensor cores, from Ampere on. A warp is 32 work-items, and a chunk 16 bytes. A product
// takes 16 rows by 8 columns, two chunks deep, whatever the type of the elements.

static inline uint local_address(local const void *pointer) { return (uint)(size_t)pointer; }

// Starts a copy to local memory, or one of zeros if it is not wanted.
% for bytes in (4, 8, 16)
static inline void cp_async{{ bytes }}(const uint target, global const void *source, const bool is_wanted)
{
    asm volatile("cp.async.{{ "cg" if bytes == 16 else "ca" }}.shared.global [%0], [%1], {{ bytes }}, %2;"
        :: "r"(target), "l"(source), "r"(is_wanted ? {{ bytes }} : 0));
}
% endfor

// The same for the first bytes of a chunk, with zeros for the rest. Such chunks overlap, so they are cached.
static inline void cp_async_part(const uint target, global const void *source, const int bytes)
{
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" :: "r"(target), "l"(source), "r"(bytes));
}

static inline void cp_async_commit_group(void) { asm volatile("cp.async.commit_group;"); }

// Waits until no more than `pending` cp.async groups are under way, alone or with the whole work-group.
#define cp_async_wait_own(pending) asm volatile("cp.async.wait_group " #pending ";" ::: "memory")
#define cp_async_wait_group(pending) cp_async_wait_own(pending); barrier(CLK_LOCAL_MEM_FENCE)

// Four matrices of 8 chunks each, a word of each for every lane. Lane i gives the address of chunk i.
% for name, suffix in (("ldmatrix", ""), ("ldmatrix_trans", ".trans"))
static inline uint4 {{ name }}(const uint address)
{
    uint a, b, c, d;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4{{ suffix }}.shared.b16 { %0, %1, %2, %3 }, [%4];"
        : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(address));
    return (uint4)(a, b, c, d);
}
% endfor

// Lane i sums columns 2 (i % 4) and the next, of row i / 4 in `lo` and of 8 rows further in `hi`.
% for element, sum, kind in (("half", "float", "k16.row.col.f32.f16.f16.f32"), ("float", "float", "k8.row.col.f32.tf32.tf32.f32"), ("char", "int", "k32.row.col.s32.s8.s8.s32"))
%   set held = "+f" if sum == "float" else "+r"
static inline {{ sum }}4 mma_{{ element }}(uint4 a, uint2 b, const {{ sum }}4 sums)
{
    % if element == "float"
    // The cores drop the low 13 bits, which would shrink every layer's result a little.
    a += 0x1000;
    b += 0x1000;
    % endif
    {{ sum }} c0 = sums.s0, c1 = sums.s1, c2 = sums.s2, c3 = sums.s3;
    asm volatile("mma.sync.aligned.m16n8{{ kind }} { %0, %1, %2, %3 }, { %4, %5, %6, %7 }, { %8, %9 }, { %0, %1, %2, %3 };"
        : "{{ held }}"(c0), "{{ held }}"(c1), "{{ held }}"(c2), "{{ held }}"(c3)
        : "r"(a.s0), "r"(a.s1), "r"(a.s2), "r"(a.s3), "r"(b.s0), "r"(b.s1));
    return ({{ sum }}4)(c0, c1, c2, c3);
}
% endfor

// The row that stands for one past the end. Were it always the last, its copies would queue up for one line of the cache.
static inline int mirrored(const int row, const int rows) { return max(min(row, 2 * rows - 1 - row), 0); }

// Which of 32 columns to put in a place, so that lane i gets the 8 from 8 (i % 4) on of four products.
static inline int shuffled(const int place)
{
    return (place & ~31) | (place & 6) << 2 | (place & 24) >> 2 | (place & 1);
}

static inline float shuffle_xor(const float value, const int flipped_bits)
{
    float result;
    asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(result) : "f"(value), "r"(flipped_bits));
    return result;
}

// The value of the warp's first lane, which the assembler then knows to be the same for all.
static inline int uniform_in_warp(const int value)
{
    int result;
    asm volatile("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=r"(result) : "r"(value));
    return result;
}

static inline uint as_halves(const float2 pair)
{
    uint word;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.hi), "f"(pair.lo));
    return word;
}

static inline float2 from_halves(const uint word)
{
    float low, high;
    asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
        : "=f"(low), "=f"(high) : "r"(word));
    return (float2)(low, high);
}

// The driver's own spend three more instructions on subnormal numbers, which no result in half can show.
% for name, instruction, argument in (("exp", "ex2", "x * M_LOG2E_F"), ("recip", "rcp", "x"))
#undef native_{{ name }}
#define native_{{ name }} flushing_{{ name }}
static inline __attribute__((overloadable)) float flushing_{{ name }}(const float x)
{
    float result;
    asm("{{ instruction }}.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"({{ argument }}));
    return result;
}
%   for width in (2, 4, 8, 16)
static inline __attribute__((overloadable)) float{{ width }} flushing_{{ name }}(const float{{ width }} x)
{
    return (float{{ width }})(flushing_{{ name }}(x.lo), flushing_{{ name }}(x.hi));
}
%   endfor
% endfor

static inline uint4 packed_halves(const float8 x)
{
    return (uint4)(as_halves(x.s01), as_halves(x.s23), as_halves(x.s45), as_halves(x.s67));
}

static inline float8 unpacked_halves(const uint4 words)
{
    return (float8)(from_halves(words.s0), from_halves(words.s1), from_halves(words.s2), from_halves(words.s3));
}

// The driver's own functions move halves one at a time.
% for width in (2, 4, 8)
%   set words = vector("uint", width // 2)
#define vloada_half{{ width }} load_halves{{ width }}
#define vstorea_half{{ width }} store_halves{{ width }}
static inline float{{ width }} load_halves{{ width }}(const int i, global const half *pointer)
{
    const {{ words }} words = ((global const {{ words }} *)pointer)[i];
    return (float{{ width }})({% for n in range(width // 2) %}{{ ", " * (n > 0) }}from_halves({{ lane("words", n, width // 2) }}){% endfor %});
}
static inline void store_halves{{ width }}(const float{{ width }} x, const int i, global half *pointer)
{
    ((global {{ words }} *)pointer)[i] = ({{ words }})({% for n in range(0, width, 2) %}{{ ", " * (n > 0) }}as_halves(x.s{{ n }}{{ n + 1 }}){% endfor %});
}
% endfor
