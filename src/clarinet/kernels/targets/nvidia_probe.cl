// `x` holds two matrices of 16 by 16 halves. It gets the first times 8 rows of the second, transposed.
local uint4 memory[6144];
const int lane = get_local_id(0);
const uint a = local_address(memory + 6080), b = a + 512;
cp_async16(a + 16 * lane, x + 4 * lane, true);
cp_async16(b + 16 * lane, x + 128 + 4 * lane, true);
cp_async_commit_group();
cp_async_wait_group(0);

const uint4 left = ldmatrix(a + 32 * (lane % 16) + 16 * (lane / 16));
const uint4 right = ldmatrix(b + 32 * (lane % 8) + 16 * (lane / 8 % 2));
const float4 sums = mma_half(left, right.lo, 0);
vstore2(as_int2(sums.lo), lane, x);
vstore2(as_int2(sums.hi), lane + 32, x);
