{# Hopper's asynchronous tensor cores, and the barriers in local memory that feed them. A warpgroup is four
   warps. These are macros and no part of the prelude, so that only programs that use them are reloaded. #}

{# Assembly that is a comment to the compiler, and that opencl/reloading.py brings to life. #}
% macro hopper(text, operands="")
asm volatile("//sm_90a {{ text }}\n" {{ operands or '::: "memory"' }});
% endmacro

{# Declares `name` as the address of more local memory than the compiler would allow. #}
% macro declare_local(name, bytes)
    uint {{ name }};
    {{ hopper(".shared .align 1024 .b8 %s_memory[%d]; mov.u32 %%0, %s_memory;" % (name, bytes, name), ': "=r"(%s)' % name) }}
% endmacro

{# An mbarrier takes 8 bytes. Its phase ends with `count` arrivals, once the bytes that they announced have come. #}
% macro init_mbarrier(address, count)
    {{ hopper("mbarrier.init.shared.b64 [%%0], %d;" % count, ':: "r"(%s) : "memory"' % address) }}
% endmacro

% macro arrive(address)
    {{ hopper("mbarrier.arrive.shared.b64 _, [%0];", ':: "r"(%s) : "memory"' % address) }}
% endmacro

{# Arrives when this work-item's cp.async copies so far are done. #}
% macro arrive_after_copies(address)
    {{ hopper("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", ':: "r"(%s) : "memory"' % address) }}
% endmacro

{# Has the copy engine bring `bytes`, for which the mbarrier's phase then waits. This work-item has yet to arrive. #}
% macro bulk_copy(target, source, bytes, mbarrier)
    {{ hopper("mbarrier.expect_tx.shared.b64 [%0], %1;", ':: "r"(%s), "r"(%s) : "memory"' % (mbarrier, bytes)) }}
    {{ hopper("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];",
        ':: "r"(%s), "l"(%s), "r"(%s), "r"(%s) : "memory"' % (target, source, bytes, mbarrier)) }}
% endmacro

{# Waits until the latest phase that has ended has this parity. A new mbarrier's is 1. #}
% macro wait(address, parity)
    {{ hopper("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }",
        ':: "r"(%s), "r"(%s) : "memory"' % (address, parity)) }}
% endmacro

{# Lets the tensor cores and the copy engine see what has been written to local memory. #}
% macro fence_async_proxy()
    {{ hopper("fence.proxy.async.shared::cta;") }}
% endmacro

{# Changes the registers of each work-item of a warpgroup, which takes them from the others or leaves them. #}
% macro set_registers(direction, count)
    {{ hopper("setmaxnreg.%s.sync.aligned.u32 %d;" % (direction, count)) }}
% endmacro

{# Describes a matrix in local memory with rows of 128 bytes, whose chunks are swizzled in blocks of 8 rows.
   Adding 1 to it moves on by a chunk. #}
% macro descriptor(address)
(0x4000004000010000UL | ({{ address }}) >> 4)
% endmacro

{# Starts adding the product of 64 rows of `a` and `columns` rows of `b`, 16 halves deep, to the array `sums`.
   Each warp gets 16 rows, as a fragment of mma.sync for each 8 columns. #}
% macro wgmma(sums, columns, a, b)
    % set count = columns // 2
    % set operands
: {{ held(sums, count) }} : "l"({{ a }}), "l"({{ b }})
    % endset
    {{ hopper("wgmma.mma_async.sync.aligned.m64n%dk16.f32.f16.f16 { %s }, %%%d, %%%d, 1, 1, 1, 0, 0;" % (
        columns, numbered("%", count) | join(", "), count, count + 1), operands | trim) }}
% endmacro

{# The same for the fragment `a` of each warp, and 16 rows of `b` that have `columns` halves each. #}
% macro wgmma_of_fragment(sums, columns, a, b)
    % set count = columns // 2
    % set operands
: {{ held(sums, count) }} : "r"({{ a }}.x), "r"({{ a }}.y), "r"({{ a }}.z), "r"({{ a }}.w), "l"({{ b }})
    % endset
    % set names = numbered("%", count + 5)
    {{ hopper("wgmma.mma_async.sync.aligned.m64n%dk16.f32.f16.f16 { %s }, { %s }, %s, 1, 1, 1, 1;" % (
        columns, names[:count] | join(", "), names[count:-1] | join(", "), names[-1]), operands | trim) }}
% endmacro

% macro held(sums, count)
{{ numbered('"+f"(%s[' % sums, count, "])") | join(", ") }}
% endmacro

% macro begin_products()
    {{ hopper("wgmma.fence.sync.aligned;") }}
% endmacro

% macro commit_products()
    {{ hopper("wgmma.commit_group.sync.aligned;") }}
% endmacro

{# Waits until no more than `pending` of the committed groups are under way. #}
% macro wait_for_products(pending)
    {{ hopper("wgmma.wait_group.sync.aligned %d;" % pending) }}
% endmacro

{# Keeps the compiler from moving work on the array `sums` past this place. #}
% macro pin(sums, count)
    #pragma unroll
    for (int n = 0; n < {{ count }}; n++) asm volatile("" : "+f"({{ sums }}[n]));
% endmacro
