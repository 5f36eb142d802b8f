// A European call on the lattice of Cox, Ross and Rubinstein, one option a group. The group folds the lattice
// back from its STEPS + 1 leaves, between two rows of local memory, with fewer items at work in each step.
kernel void fold_lattice(global const float *spots, global const float *strikes, global const float *log_moves,
                         global const float2 *weights, global float *prices)
{
    local float rows[2][STEPS + 1];
    int option = get_group_id(0), lane = get_local_id(0);
    for (int ups = lane; ups <= STEPS; ups += GROUP)
        rows[STEPS % 2][ups] = fmax(spots[option] * exp(log_moves[option] * (2 * ups - STEPS)) - strikes[option], 0.0f);
    float2 weight = weights[option];  // the discounted chances of a move down and up
    for (int level = STEPS; level > 0; level--) {
        barrier(CLK_LOCAL_MEM_FENCE);
        local const float *later = rows[level % 2];
        for (int ups = lane; ups < level; ups += GROUP)
            rows[1 - level % 2][ups] = weight.x * later[ups] + weight.y * later[ups + 1];
    }
    if (lane == 0)
        prices[option] = rows[0][0];
}
