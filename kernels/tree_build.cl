// Builds the tree that tree.cl describes: find_cube, make_keys, the sort, gather, summarise, make_parts,
// make_nodes.
//
// No step waits for another work group or depends on the order in which they run, so the tree is the same
// every time. Its size is fixed by the number of bodies, wherever they are.

#include "tree.cl"

#define SAMPLE 256

// One work group. The cube is centred on a sample's median and holds most of it, so an escaper has no say.
kernel void find_cube(global const real4 *restrict bodies, global real4 *restrict cube,
                      global uint *restrict counters, uint count)
{
    local real sample[3][SAMPLE], distances[SAMPLE], found[4];
    uint lane = get_local_id(0), lanes = get_local_size(0);
    for (uint i = lane; i < SAMPLE; i += lanes) {
        real4 body = bodies[(ulong)i * count / SAMPLE];
        sample[0][i] = body.x;
        sample[1][i] = body.y;
        sample[2][i] = body.z;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint entry = lane; entry < 3 * SAMPLE; entry += lanes) {
        uint axis = entry / SAMPLE, i = entry % SAMPLE, rank = 0;
        for (uint j = 0; j < SAMPLE; j++)
            rank += (sample[axis][j] < sample[axis][i]) | ((sample[axis][j] == sample[axis][i]) & (j < i));
        if (rank == SAMPLE / 2)
            found[axis] = sample[axis][i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = lane; i < SAMPLE; i += lanes)
        distances[i] = fabs(sample[0][i] - found[0]) + fabs(sample[1][i] - found[1]) + fabs(sample[2][i] - found[2]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = lane; i < SAMPLE; i += lanes) {
        uint rank = 0;
        for (uint j = 0; j < SAMPLE; j++)
            rank += (distances[j] < distances[i]) | ((distances[j] == distances[i]) & (j < i));
        if (rank == SAMPLE * 15 / 16)
            found[3] = distances[i] > 0 ? 4 * distances[i] : 1;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane == 0) {
        *cube = (real4)(found[0], found[1], found[2], 1 / found[3]);
        counters[0] = counters[1] = 0;  // groups made, and groups walked
    }
}

// Returns 21 bits, spread to every third. The cube takes the middle half of the range, and all space the rest.
ulong spread(float position)
{
    float size = fabs(position), squeezed = size < 1 ? position : copysign(2 - 1 / size, position);
    ulong bits = min(convert_uint_sat((squeezed + 2) * (1 << 19)), (1u << 21) - 1);
    bits = (bits | bits << 32) & 0x001f00000000ffffUL;
    bits = (bits | bits << 16) & 0x001f0000ff0000ffUL;
    bits = (bits | bits << 8) & 0x100f00f00f00f00fUL;
    bits = (bits | bits << 4) & 0x10c30c30c30c30c3UL;
    return (bits | bits << 2) & 0x1249249249249249UL;
}

kernel void make_keys(global const real4 *restrict bodies, global const real4 *restrict cube,
                      global ulong *restrict keys, global uint *restrict order, uint count)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    real4 position = (bodies[i] - *cube) * cube->w;
    keys[i] = spread(position.x) << 2 | spread(position.y) << 1 | spread(position.z);
    order[i] = i;
}

kernel void gather(global const real4 *restrict bodies, global const uint *restrict order,
                   global real4 *restrict sorted, uint count)
{
    uint i = get_global_id(0);
    if (i < count)
        sorted[i] = bodies[order[i]];
}

// The result is clamped to the box, so that coincident bodies are exactly a point.
real3 centre_of_mass(Extent extent)
{
    return fmin(fmax(extent.weighted.xyz / extent.weighted.w, extent.low.xyz), extent.high.xyz);
}

// Fills the pyramid's level that starts at `to`: the first from the bodies, any other from the level at `from`.
kernel void summarise(global const real4 *restrict sorted, global Extent *pyramid, uint from, uint to, uint size)
{
    uint i = get_global_id(0);
    if (i >= size)
        return;
    Extent extent = to ? pyramid[from + i * FAN] : body_extent(sorted[i * FAN]);
    for (uint part = 1; part < FAN; part++)
        extent = merge_extents(extent, to ? pyramid[from + i * FAN + part] : body_extent(sorted[i * FAN + part]));
    pyramid[to + i] = extent;
}

// One work item a part. None is sharper than a thirtieth of the system: the strong field inside a compact cluster must
// not excuse errors in the weak pull that moves it as a whole.
kernel void make_parts(global const real4 *restrict sorted, global const Extent *restrict pyramid,
                       global const real4 *restrict cube, global Part *restrict parts, uint count,
                       real softening_squared)
{
    uint i = get_global_id(0), first = (ulong)i * count / PARTS, end = (ulong)(i + 1) * count / PARTS;
    Extent extent = range_extent(sorted, pyramid, count, first, end);
    real3 sides = extent.high.xyz - extent.low.xyz;
    real least = 1 / (4 * 30 * cube->w);
    parts[i].source = (real4)(centre_of_mass(extent), extent.weighted.w);
    parts[i].blur_squared = dot(sides, sides) / 100 + least * least + softening_squared;
}

// Returns how many leading bits the keys of bodies a and b have in common, or -1 if there is no body b.
int common_bits(global const ulong *keys, uint count, uint a, int b)
{
    if ((uint)b >= count)
        return -1;
    ulong different = keys[a] ^ keys[b];
    return different ? (int)clz(different) - 1 : 63 + (int)clz(a ^ (uint)b);
}

// Returns the last body, going from `start` in `direction`, that has `bits` in common with it.
uint end_of_node(global const ulong *keys, uint count, uint start, int direction, int bits)
{
    int step = 1, reached = 0;
    while (common_bits(keys, count, start, start + direction * step) >= bits) {
        reached = step;
        step *= 2;
    }
    for (step /= 4; step; step /= 2)
        if (common_bits(keys, count, start, start + direction * (reached + step)) >= bits)
            reached += step;
    return start + direction * reached;
}

// Returns the slot of the child that holds bodies first to last: under the neighbouring split with more common bits.
uint child_slot(uint first, uint last, int bits_before, int bits_after)
{
    return bits_before > bits_after ? 2 * first - 1 : 2 * last;
}

// The first is Barnes's criterion, size / angle + the offset of the centre of mass, with distance measured as the
// softened force measures it. Nothing within the box itself may take it for a point.
real2 opening_radii(Extent extent, real3 centre, real inverse_angle, real softening_squared)
{
    real3 sides = extent.high.xyz - extent.low.xyz, offset = centre - (extent.low.xyz + extent.high.xyz) / 2;
    real size = max(max(sides.x, sides.y), sides.z), shift = sqrt(dot(offset, offset));
    real radius = size * inverse_angle + shift;
    real square = max(radius * radius - softening_squared, (size + shift) * (size + shift));
    return size > 0 && extent.weighted.w > 0 ? (real2)(square, size * sqrt(extent.weighted.w)) : (real2)0;
}

// Work item i stores sorted body i, and the node that splits after it. A child with at most GROUP bodies,
// of a node with more, becomes a group of targets.
kernel void make_nodes(global const ulong *restrict keys, global const real4 *restrict sorted,
                       global const Extent *restrict pyramid, global real4 *restrict sources,
                       global real2 *restrict radii, global uint *restrict links, global uint2 *restrict groups,
                       global uint *counters, uint count, real inverse_angle, real softening_squared)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    int bits = common_bits(keys, count, i, i + 1);
    uint slot = child_slot(i, i, common_bits(keys, count, i, i - 1), bits);
    sources[slot] = sorted[i];
    radii[slot] = 0;
    if (i == count - 1) {
        sources[2 * i + 1] = (real4)(sorted[i].xyz, 0);
        radii[2 * i + 1] = 0;
        if (count <= GROUP)
            groups[atomic_inc(counters)] = (uint2)(0, count);
        return;
    }

    uint first = end_of_node(keys, count, i, -1, bits), last = end_of_node(keys, count, i, 1, bits);
    int bits_before = common_bits(keys, count, first, first - 1), bits_after = common_bits(keys, count, last, last + 1);
    Extent extent = range_extent(sorted, pyramid, count, first, last + 1);
    real3 centre = centre_of_mass(extent);
    // A cube of even density has no quadrupole. Half or a quarter of one has, so it is always opened.
    bool is_cube = bits / 3 != max(bits_before, bits_after) / 3;
    slot = child_slot(first, last, bits_before, bits_after);
    sources[slot] = (real4)(centre, extent.weighted.w);
    radii[slot] = opening_radii(extent, centre, is_cube ? inverse_angle : INFINITY, softening_squared);
    links[slot] = i;

    if (last - first >= GROUP && i - first < GROUP)
        groups[atomic_inc(counters)] = (uint2)(first, i + 1);
    if (last - first >= GROUP && last - i <= GROUP)
        groups[atomic_inc(counters)] = (uint2)(i + 1, last + 1);
}
