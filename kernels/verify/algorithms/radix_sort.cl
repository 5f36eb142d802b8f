// Four bits a pass, least first. A work item owns RUN keys; `places` is laid out digit by digit.
kernel void count_digits(global const uint *keys, uint shift, global uint *places)
{
    uint i = get_global_id(0), counts[16] = {0};
    for (uint k = 0; k < RUN; k++)
        counts[keys[i * RUN + k] >> shift & 15]++;
    for (uint digit = 0; digit < 16; digit++)
        places[digit * get_global_size(0) + i] = counts[digit];
}

kernel void scatter(global const uint *keys, uint shift, global uint *places, global uint *sorted)
{
    uint i = get_global_id(0), items = get_global_size(0);
    for (uint k = 0; k < RUN; k++) {
        uint key = keys[i * RUN + k];
        sorted[places[(key >> shift & 15) * items + i]++ % (items * RUN)] = key;
    }
}
