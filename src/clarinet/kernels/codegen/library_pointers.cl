% include "codegen/steps.cl"

#ifndef HAS_LIBRARY_POINTERS
#define HAS_LIBRARY_POINTERS
// PoCL does not list this extension of Clang's, so it has to be declared first.
#pragma OPENCL EXTENSION __cl_clang_function_pointers : begin
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
typedef void (*Library)(global const Step *step, int first, int end, int round, global uchar **buffers);
#endif
