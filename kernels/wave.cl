// SimpleGL's wave on a square grid over [-1, 1)², written straight into the vertex buffer.
// One work item a point, in memory order.

kernel void wave(global float4 *points, uint mesh, float time)
{
    uint i = get_global_id(0);
    if (i >= mesh * mesh)
        return;
    float u = (i % mesh) / (float)mesh * 2 - 1, v = (i / mesh) / (float)mesh * 2 - 1;
    points[i] = (float4)(u, 0.5f * sin(4 * u + time) * cos(4 * v + time), v, 1);
}
