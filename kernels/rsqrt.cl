// The reciprocal square root in the force on a GPU.

#include "real.cl"

#if DOUBLE
#define RSQRT rsqrt
#elif PTX
#include "ptx.cl"
#define RSQRT rsqrt_flushed
#else
#define RSQRT native_rsqrt
#endif
