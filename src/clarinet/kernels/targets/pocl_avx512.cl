// The CPU has AVX-512. A compiler that is older than the CPU takes it for a model without.
#ifndef __AVX512F__
#define IS_TOLD_OF_AVX512
#define static static __attribute__((target("arch=skylake-avx512"), min_vector_width(512)))
#define kernel kernel __attribute__((target("arch=skylake-avx512"), min_vector_width(512)))
#define __AVX512F__
#define __AVX512BW__
#define __AVX512VL__
#endif
