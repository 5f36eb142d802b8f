// Drawing points in OpenCL: they add their light to `totals`, three integers a pixel, bottom row first.
// Integer sums are the same in any order, so pictures repeat exactly.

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
