// European calls and puts by the formula of Black and Scholes, four options a work item.
float4 normal_distribution(float4 x)
{
    return 0.5f * erfc(-x * M_SQRT1_2_F);
}

kernel void black_scholes(global const float4 *spots, global const float4 *strikes, global const float4 *years,
                          float rate, float volatility, global float4 *calls, global float4 *puts)
{
    size_t i = get_global_id(0);
    float4 spot = spots[i], spread = volatility * sqrt(years[i]), discounted = strikes[i] * exp(-rate * years[i]);
    float4 d1 = (log(spot / strikes[i]) + rate * years[i]) / spread + 0.5f * spread, d2 = d1 - spread;
    calls[i] = spot * normal_distribution(d1) - discounted * normal_distribution(d2);
    puts[i] = discounted * normal_distribution(-d2) - spot * normal_distribution(-d1);
}
