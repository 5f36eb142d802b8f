// An arithmetic-average Asian call by Monte Carlo. A work item follows four paths of geometric Brownian motion,
// each with its own linear congruential generator, and each group adds up its payoffs.
float4 uniform_numbers(uint4 *state)
{
    *state = *state * 1664525u + 1013904223u;
    return (convert_float4(*state >> 9) + 0.5f) * 0x1p-23f;  // exact, and never 0 or 1
}

kernel void price_paths(global const uint4 *seeds, float spot, float strike, float drift, float spread,
                        global float4 *averages, global float *payoff_sums)
{
    uint4 state = seeds[get_global_id(0)];
    float4 log_return = 0, total = 0;
    for (int day = 0; day < STEPS; day++) {
        float4 radius = sqrt(-2 * log(uniform_numbers(&state)));  // Box and Muller
        log_return += drift + spread * radius * cospi(2 * uniform_numbers(&state));
        total += spot * exp(log_return);
    }
    float4 average = total * (1.0f / STEPS), payoff = fmax(average - strike, 0.0f);
    averages[get_global_id(0)] = average;

    local float partial[GROUP];
    uint lane = get_local_id(0);
    partial[lane] = (payoff.x + payoff.y) + (payoff.z + payoff.w);
    for (uint width = GROUP / 2; width; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < width)
            partial[lane] += partial[lane + width];
    }
    if (lane == 0)
        payoff_sums[get_group_id(0)] = partial[0];
}
