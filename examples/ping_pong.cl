// One step of diffusion on a ring. One work item a cell.

kernel void spread(global const float *before, global float *after)
{
    int i = get_global_id(0), count = get_global_size(0);
    after[i] = (before[(i + count - 1) % count] + 2 * before[i] + before[(i + 1) % count]) / 4;
}
