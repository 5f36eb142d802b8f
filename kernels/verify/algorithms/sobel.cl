// One work item a pixel; the sampler repeats the edge.
kernel void sobel(read_only image2d_t picture, global float4 *edges)
{
    const sampler_t clamped = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 across = 0, down = 0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++) {
            float4 value = read_imagef(picture, clamped, at + (int2)(x, y));
            across += value * (float)(x * (2 - y * y));
            down += value * (float)(y * (2 - x * x));
        }
    edges[at.y * get_global_size(0) + at.x] = sqrt(across * across + down * down);
}
