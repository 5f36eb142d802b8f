#define KERNEL(name, type, value)                                                                            \
    kernel void name(global const float *given, global type *written)                                        \
    {                                                                                                        \
        float x = given[get_global_id(0)];                                                                   \
        written[get_global_id(0)] = value;                                                                   \
    }

KERNEL(to_float, float, sin(x) + 2)
KERNEL(to_fast, float, native_exp(x))
KERNEL(to_vector, float4, (float4)(x, 2 * x, 3 * x, 1))
KERNEL(to_double, double, sqrt(1.0 + x))
KERNEL(to_int, int, 1000 * x - 500)
KERNEL(to_hash, uint, as_uint(x) * 2654435761u)
KERNEL(to_long, ulong, as_uint(x) * 0x9E3779B97F4A7C15ul)
KERNEL(to_short, short, 30000 * x)
KERNEL(to_byte, uchar, 255 * x)
KERNEL(to_pixel, uchar4, convert_uchar4((float4)(x, 1 - x, x / 2, 1) * 255))
