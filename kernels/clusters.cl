// The light of the clusters that gas forms. At first their hottest stars make the hydrogen around them glow pink.
// Then that is blown away, and they shine blue until they fade.

#define PINK (float3)(1.0f, 0.14f, 0.42f)
#define BLUE (float3)(0.13f, 0.28f, 0.7f)
#define BURYING_DENSITY 0.15f  // of gas that hides half of the light, as a real starburst's does
#define DUST_LEFT 0.35f  // in front of a cluster, which clears its own cloud

// One work item a parcel of gas. `peaks` are the styles that none exceeds, and `clouds` are as in gas.cl.
kernel void shine(global const float4 *restrict clouds, global const float4 *restrict peaks, uint first, uint count,
                  global float4 *restrict stars, global float4 *restrict styles)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    float age = clouds[i].w, nebula = 1 - smoothstep(0.12f, 0.34f, age);
    float brightness = smoothstep(0.0f, 0.08f, age) * (1 - smoothstep(0.25f, 1.0f, age)) / (1 + clouds[i].y / BURYING_DENSITY);
    float size = brightness > 0 ? peaks[i].w * (1 + 0.7f * nebula) : 0;
    styles[first + i] = (float4)(mix(BLUE, PINK, nebula) * peaks[i].xyz * brightness, size);
    stars[first + i].w *= DUST_LEFT;
}
