// Gravity on WIDTH targets at once, for a CPU's SIMD.

#include "real.cl"

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define LOAD JOIN(vload, WIDTH)
#define STORE JOIN(vstore, WIDTH)
typedef JOIN(REAL, WIDTH) reals;

#ifndef __has_builtin
#define __has_builtin(name) 0
#endif

// OpenCL's rsqrt, native or not, is a square root and a division on PoCL: most of the loop's time.
#if !DOUBLE && WIDTH == 16 && defined(__AVX512F__) && __has_builtin(__builtin_ia32_rsqrt14ps512_mask)
#define ESTIMATE(q) __builtin_ia32_rsqrt14ps512_mask(q, q, 0xffff)
#elif !DOUBLE && WIDTH == 8 && defined(__AVX__) && __has_builtin(__builtin_ia32_rsqrtps256)
#define ESTIMATE(q) __builtin_ia32_rsqrtps256(q)
#elif !DOUBLE && defined(__AVX__) && __has_builtin(__builtin_ia32_rsqrtps256)
#define ESTIMATE(q) (float16)(__builtin_ia32_rsqrtps256(q.lo), __builtin_ia32_rsqrtps256(q.hi))
#endif

// mass / q^(3/2). An estimate gets one Newton step, applied to its cube.
#ifdef ESTIMATE
#define WEIGH(weight, mass, q)                           \
    reals guess = ESTIMATE(q), square = guess * guess;   \
    reals weight = (guess * (mass)) * square * (2.5f - 1.5f * (q * square))
#else
#define WEIGH(weight, mass, q) reals weight = (mass) / (q * sqrt(q))
#endif
