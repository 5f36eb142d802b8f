// MT19937, one generator a work item: 2.5 KB of private state, which a GPU must spill.
kernel void twist(global const uint *seeds, uint count, global uint *numbers)
{
    uint state[624];
    state[0] = seeds[get_global_id(0)];
    for (uint i = 1; i < 624; i++)
        state[i] = 1812433253u * (state[i - 1] ^ state[i - 1] >> 30) + i;
    for (uint n = 0; n < count; n++) {
        uint i = n % 624, joined = (state[i] & 0x80000000u) | (state[(i + 1) % 624] & 0x7fffffffu);
        uint value = state[i] = state[(i + 397) % 624] ^ joined >> 1 ^ (joined & 1) * 0x9908b0dfu;
        value ^= value >> 11;
        value ^= value << 7 & 0x9d2c5680u;
        value ^= value << 15 & 0xefc60000u;
        numbers[get_global_id(0) * count + n] = value ^ value >> 18;
    }
}
