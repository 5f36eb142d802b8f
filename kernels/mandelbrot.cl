// The Mandelbrot set, written straight into a texture and coloured by a smooth escape time.
//
// A work item takes LANES neighbouring pixels as one vector, which gives a CPU its SIMD and a GPU two
// chains of arithmetic to overlap. Escape is tested every BURST iterations: a point that escapes within
// a burst runs on, and the double logarithm of its size then tells exactly how far it has gone.

#include "real.cl"

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
typedef JOIN(REAL, LANES) reals;
typedef union { reals all; real lane[LANES]; } lanes;

#define BURST 4
#define ESCAPED 12.0f  // of the squared size; a burst later it still fits a float

kernel void mandelbrot(write_only image2d_t picture, constant float4 *palette,
                       real left, real bottom, real spacing, int iterations, int samples)
{
    int first = get_global_id(0) * LANES, row = get_global_id(1), width = get_image_width(picture);
    if (first >= width || row >= get_image_height(picture))
        return;
    float4 sum[LANES];
    for (int lane = 0; lane < LANES; lane++)
        sum[lane] = 0;

    for (int sample = 0; sample < samples * samples; sample++) {
        lanes column, size, count;
        for (int lane = 0; lane < LANES; lane++)
            column.lane[lane] = first + lane + (sample % samples + (real)0.5f) / samples;
        reals cx = left + column.all * spacing, x = 0, y = 0;
        real cy = bottom + (row + (sample / samples + (real)0.5f) / samples) * spacing;

        // The main cardioid and the largest bulb never escape, and are most of the set's area.
        reals q = (cx - 0.25f) * (cx - 0.25f) + cy * cy;
        size.all = ((q * (q + cx - 0.25f) < 0.25f * cy * cy) | ((cx + 1) * (cx + 1) + cy * cy < 0.0625f))
            ? (reals)ESCAPED : (reals)0;
        count.all = size.all * -1;

        for (int done = BURST; done < iterations + BURST; done += BURST) {
            #pragma unroll
            for (int i = 0; i < BURST; i++) {
                reals next = x * x + (cx - y * y);
                y = (x + x) * y + cy;
                x = next;
            }
            count.all = size.all < ESCAPED ? (reals)done : count.all;
            size.all = size.all < ESCAPED ? x * x + y * y : size.all;
            int running = 0;
            for (int lane = 0; lane < LANES; lane++)
                running |= size.lane[lane] < ESCAPED;
            if (!running)
                break;
        }

        for (int lane = 0; lane < LANES; lane++) {
            if (size.lane[lane] < ESCAPED || count.lane[lane] < 0)
                continue;
            float time = max((float)count.lane[lane] + 4 - log2(log2((float)size.lane[lane])), 0.0f);
            sum[lane] += palette[(int)(sqrt(time) * SHADES_A_ROOT) % SHADES];
        }
    }

    for (int lane = 0; lane < LANES && first + lane < width; lane++)
        write_imagef(picture, (int2)(first + lane, row), (float4)(sum[lane].xyz / (samples * samples), 1));
}
