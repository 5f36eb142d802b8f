// The tent filter of shaders/blur.glsl, on a picture in a buffer.

// The four pixels along one axis that two bilinear taps read.
typedef struct {
    int at[4];
    float weights[4];
} Taps;

float4 filtered(global const float4 *source, int stride, global const Taps *columns, const Taps *rows)
{
    float4 sum = 0;
#pragma unroll
    for (int column = 0; column < 4; column++) {
        global const float4 *from = source + columns->at[column];
        sum += columns->weights[column]
               * (from[rows->at[0] * stride] * rows->weights[0] + from[rows->at[1] * stride] * rows->weights[1]
                  + from[rows->at[2] * stride] * rows->weights[2] + from[rows->at[3] * stride] * rows->weights[3]);
    }
    return sum;
}
