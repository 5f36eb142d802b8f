// The size of the picture's gradient, channel by channel. One work item a pixel.

constant sampler_t clamped = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void find_edges(read_only image2d_t picture, write_only image2d_t edges)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1)), right = (int2)(1, 0), up = (int2)(0, 1);
    float4 across = read_imagef(picture, clamped, at + right) - read_imagef(picture, clamped, at - right);
    float4 along = read_imagef(picture, clamped, at + up) - read_imagef(picture, clamped, at - up);
    write_imagef(edges, at, (float4)(5 * sqrt(across * across + along * along).xyz, 1));
}
