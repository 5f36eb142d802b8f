// Each value depends on its neighbour, so all of them stay in registers throughout.
kernel void NAME(global float *values)
{
    float live[LIVE], sum = 0;
#pragma unroll
    for (int i = 0; i < LIVE; i++)
        live[i] = values[get_global_id(0)] + i;
    for (int turn = 0; turn < 8000 / LIVE; turn++) {
#pragma unroll
        for (int i = 0; i < LIVE; i++)
            live[i] = 0.75f * live[i] + 0.2499f * live[(i + 1) % LIVE];
    }
#pragma unroll
    for (int i = 0; i < LIVE; i++)
        sum += live[i];
    values[get_global_id(0)] = sum / (LIVE * LIVE);
}
