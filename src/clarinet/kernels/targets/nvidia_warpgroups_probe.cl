% import "targets/nvidia_warpgroups.cl" as ptx
// `x` holds two swizzled matrices of 64 by 64 halves. It gets each work-item's fragments of the first times the
// second, transposed. They lie at the far end of all the local memory that a kernel may declare.
{{ ptx.declare_local("memory", 226 * 1024) }}
const uint full = memory, a = memory + 210 * 1024, b = a + 8192;
const int item = get_local_id(0);
if (item == 0) {
    {{ ptx.init_mbarrier("full", 1) }}
    {{ ptx.fence_async_proxy() }}
    {{ ptx.bulk_copy("a", "x", 16384, "full") }}
    {{ ptx.arrive("full") }}
}
barrier(CLK_LOCAL_MEM_FENCE);
{{ ptx.wait("full", 0) }}

float sums[32] = { 0 };
{{ ptx.pin("sums", 32) }}
{{ ptx.begin_products() }}
% for chunk in range(0, 8, 2)
{{ ptx.wgmma("sums", 64, "%s + %d" % (ptx.descriptor("a") | trim, chunk), "%s + %d" % (ptx.descriptor("b") | trim, chunk)) }}
% endfor
{{ ptx.commit_products() }}
{{ ptx.wait_for_products(0) }}
{{ ptx.pin("sums", 32) }}
#pragma unroll
for (int i = 0; i < 32; i++) x[(item / 32 * 16 + item % 32 / 4 + i / 2 % 2 * 8) * 64 + i / 4 * 8 + item % 4 * 2 + i % 2] = sums[i];
