// Drawing points in OpenCL: they add their light to `totals`, three integers a pixel, bottom row first.
// Integer sums are the same in any order, so pictures repeat exactly.

// To pixels from the lower left corner, with the distance along the line of sight in z. That is 0 for a
// point behind the near plane, or one that is not a number.
float3 project(float4 point, float16 matrix, int2 size)
{
    float4 clip = matrix.s0123 * point.x + matrix.s4567 * point.y + matrix.s89ab * point.z + matrix.scdef;
    float half_inverse = 0.5f / clip.w;
    return (float3)((clip.x * half_inverse + 0.5f) * size.x, (clip.y * half_inverse + 0.5f) * size.y,
                    clip.z > -clip.w ? clip.w : 0);
}

void add(global uint *total, float amount)
{
    if (amount >= 1)
        atomic_add(total, (uint)amount);
}

// One work item a pixel. It leaves the totals at zero for the next frame.
kernel void resolve(global uint *restrict totals, global float4 *restrict light, uint pixels, float gain)
{
    uint i = get_global_id(0);
    if (i >= pixels)
        return;
    light[i] = (float4)(totals[3 * i] * gain, totals[3 * i + 1] * gain, totals[3 * i + 2] * gain, 0);
    totals[3 * i] = totals[3 * i + 1] = totals[3 * i + 2] = 0;
}
