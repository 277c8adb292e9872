% include "codegen/library_pointers.cl"

% for name, routine, pointers, extents in routines
#ifndef HAS_{{ name }}
#define HAS_{{ name }}
{{ routine }}

static inline void run_{{ name }}(int first, int end, int round, global uchar **buffers, global const Operand *operands)
{
    % for i in range(pointers)
    global void *buffer{{ i }} = buffers[operands[{{ i }}].buffer];
    const int offset{{ i }} = OFFSET(operands[{{ i }}], round);
    % endfor
    % for i in range(extents)
    const int extent{{ i }} = ((global const int *)(operands + {{ pointers }}))[{{ i }}];
    % endfor
    routine_{{ name }}(first, end{% for i in range(pointers) %}, buffer{{ i }}, offset{{ i }}{% endfor %}{% for i in range(extents) %}, extent{{ i }}{% endfor %});
}
#endif

% endfor
static __attribute__((noinline)) void run_items_KERNEL_NAME(global const Step *step, int first, int end, int round, global uchar **buffers)
{
    global const Operand *operands = CONTENT(Operand, CONTENT(Address, step));
    switch (step->routine) {
        % for name, _, _, _ in routines
        case {{ loop.index0 }}: run_{{ name }}(first, end, round, buffers, operands); break;
        % endfor
    }
}

// A library of routines for the persistent kernel. It is launched once, on a zero, to tell where it lies.
__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void KERNEL_NAME(volatile global ulong *address)
{
    // PoCL keeps only the functions that it sees called.
    if (*address) run_items_KERNEL_NAME((global const Step *)*address, 0, 0, 0, (global uchar **)*address);
    *address = (ulong)&run_items_KERNEL_NAME;
}
