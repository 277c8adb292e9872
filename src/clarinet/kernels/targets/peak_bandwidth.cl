// A copy of one vector for each work-item.
% set T = vector("float", width)
kernel void KERNEL_NAME(global {{ T }} *restrict out, global const {{ T }} *restrict in)
{
    out[get_global_id(0)] = in[get_global_id(0)];
}
