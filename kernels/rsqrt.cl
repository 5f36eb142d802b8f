// The reciprocal square root in the force on a GPU.

#include "real.cl"

#if PTX
#include "ptx.cl"
#endif

#if DOUBLE
#define RSQRT rsqrt
#elif PTX
#define RSQRT rsqrt_flushed
#else
#define RSQRT native_rsqrt
#endif
