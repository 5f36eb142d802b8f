// SimpleGL's wave on a CPU: wave.cl and splat_wave.cl, by the method of bands.cl.
//
// If SMOOTH is 1, a point is spread over 4×4 pixels by a cubic B-spline, which leaves no moiré from a mesh whose
// points are up to 1.4 pixels apart. Otherwise it is shared among 2×2.

#include "bands.cl"
#include "project.cl"

float grid_place(uint index, uint mesh)
{
    return index / (float)mesh * 2 - 1;
}

// One work item a column. Every row has the same sines, which are most of the wave's cost on a CPU.
kernel void find_sines(global float2 *columns, uint mesh, float time)
{
    float u = grid_place(get_global_id(0), mesh);
    columns[get_global_id(0)] = (float2)(u, 0.5f * sin(4 * u + time));
}

// One work item a row.
kernel void wave(global float4 *restrict points, global const float2 *restrict columns, uint mesh, float time)
{
    float v = grid_place(get_global_id(0), mesh), cosine = cos(4 * v + time);
    for (uint column = 0; column < mesh; column++)
        points[get_global_id(0) * mesh + column] = (float4)(columns[column].x, columns[column].y * cosine, v, 1);
}

// One work item a point.
kernel void find_rows(global ushort2 *restrict rows, int2 size, float16 matrix, uint count,
                      global const float4 *restrict points)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    float3 place = project(points[i], matrix, size) + (float3)(0.5f, 0.5f, 0);
    bool shows = (place.z > 0) & (place.x > 0) & (place.y > 0) & (place.x < size.x + 1) & (place.y < size.y + 1);
    int upper = shows ? place.y : -1;
    rows[i] = (ushort2)(max(upper - 1 - SMOOTH, 0), upper + 1 + (shows & SMOOTH));
}

void add_pair(global float4 *pixels, float8 amounts)
{
    vstore8(vload8(0, (global float *)pixels) + amounts, 0, (global float *)pixels);
}

float4 spline(float t)
{
    float s = 1 - t, first = s * s * s * (1 / 6.0f), last = t * t * t * (1 / 6.0f);
    return (float4)(first, 2 / 3.0f - t * t + 3 * last, 2 / 3.0f - s * s + 3 * first, last);
}

// `layers` has how many layers of trough, slope and crest lie in a pixel. Its rows begin with 1 + SMOOTH spare pixels.
kernel void splat(global float4 *restrict layers, int stride, global const ushort2 *restrict rows, int2 size,
                  float16 matrix, uint count, global const float4 *restrict points, float gain,
                  global int *restrict picture, float16 tints)
{
    int2 band = begin_band(layers, stride, size.y);
    for (uint first = 0; first < count; first += BLOCK) {
        uint list[BLOCK], listed = list_points(rows, first, count, band, list);
        for (uint entry = 0; entry < listed; entry++) {
            float4 point = points[list[entry]];
            float3 place = project(point, matrix, size) + (float3)(0.5f, 0.5f, 0);
            int x = place.x, upper = rows[list[entry]].y - 1 - SMOOTH;
            float right = place.x - x, up = place.y - upper;
            float4 apart = 2 * point.y - (float4)(-1, 0, 1, 0);
            float4 shares = 1 - (apart > 0 ? apart : -apart);
            shares = shares > 0 ? shares * gain : (float4)0;
#if SMOOTH
            float4 across = spline(right), upwards = spline(up);
            float16 amounts = (float16)(shares, shares, shares, shares) * across.s0000111122223333;
#define ADD_ROW(row, weight)                                                                    \
            if (upper + row >= band.x && upper + row < band.y) {                                \
                global float *pixels = (global float *)(layers + (upper + row) * stride + x);   \
                for (int part = 0; part < 16 / WIDTH; part++)                                   \
                    WIDE(vstore)(WIDE(vload)(part, pixels) + PART(part) * weight, part, pixels); \
            }
#if WIDTH == 16
#define PART(part) amounts
#else
#define PART(part) (part ? amounts.hi : amounts.lo)
#endif
            ADD_ROW(-2, upwards.x) ADD_ROW(-1, upwards.y) ADD_ROW(0, upwards.z) ADD_ROW(1, upwards.w)
#else
            float8 amounts = (float8)(shares * (1 - right), shares * right);
            if (upper > band.x)
                add_pair(layers + (upper - 1) * stride + x, amounts * (1 - up));
            if (upper < band.y)
                add_pair(layers + upper * stride + x, amounts * up);
#endif
        }
    }

    // `tints` has those of trough, slope and crest, and then the background.
    for (int y = band.x; y < band.y; y++)
        for (int x = 0; x < size.x; x += WIDTH) {
            float4 pixels[WIDTH];
#pragma unroll
            for (int lane = 0; lane < WIDTH; lane++)
                pixels[lane] = layers[y * stride + 1 + SMOOTH + x + lane];
            Channels channels = channels_of(pixels);
            floats trough = channels.red, slope = channels.green, crest = channels.blue;
            floats total = trough + slope + crest, clear = rough_exp2(total * (-1.1f * M_LOG2E_F));
            floats paleness = total / (total + 40), white = paleness * (1 - clear);
            floats scale = (1 - paleness) * (1 - clear) / (total + 1e-9f);
            floats red = (trough * tints.s0 + slope * tints.s4 + crest * tints.s8) * scale + clear * tints.sc;
            floats green = (trough * tints.s1 + slope * tints.s5 + crest * tints.s9) * scale + clear * tints.sd;
            floats blue = (trough * tints.s2 + slope * tints.s6 + crest * tints.sa) * scale + clear * tints.se;
            WIDE(vstore)(to_rgba(red + white, green + white, blue + white), 0, picture + y * stride + x);
        }
}
