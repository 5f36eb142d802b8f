// On vectors, both choose by each component's top bit, and a true comparison is -1. On scalars, by not-zero.
kernel void choose(global const int4 *a, global const int4 *b, global const int4 *mask, global int4 *results)
{
    size_t i = get_global_id(0);
    results[5 * i] = mask[i] ? a[i] : b[i];
    results[5 * i + 1] = select(b[i], a[i], mask[i]);
    results[5 * i + 2] = a[i] < b[i];
    results[5 * i + 3] = select(b[i].x, a[i].x, mask[i].x);
    results[5 * i + 4] = bitselect(b[i], a[i], mask[i]);
}
