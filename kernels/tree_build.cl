// Builds the tree that tree.cl describes, from the sorted bodies: summarise, and then make_nodes.
//
// No step waits for another work group or depends on the order in which they run, so the tree is the same
// every time. Its size is fixed by the number of bodies, wherever they are.
//
// RELAXED lets more small nodes pass for points, which suits the GPU's walk, since its far field is the more accurate.

#include "tree.cl"

// The result is clamped to the box, so that coincident bodies are exactly a point.
real3 centre_of_mass(Extent extent)
{
    return fmin(fmax(extent.weighted.xyz / extent.weighted.w, extent.low.xyz), extent.high.xyz);
}

// Fills three levels of the pyramid, with work groups of FAN². The lowest has `size` entries from `to` on, and is made
// from the level at `from`, or from the bodies if it is the first.
kernel void summarise(global const real4 *restrict sorted, global Extent *pyramid, uint from, uint to, uint size)
{
    for (uint items = FAN * FAN; items; items /= FAN) {
        uint i = get_group_id(0) * items + get_local_id(0);
        if (get_local_id(0) < items && i < size) {
            Extent extent = to ? pyramid[from + i * FAN] : body_extent(sorted[i * FAN]);
            for (uint j = i * FAN + 1; j < (i + 1) * FAN; j++)
                extent = merge_extents(extent, to ? pyramid[from + j] : body_extent(sorted[j]));
            pyramid[to + i] = extent;
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
        from = to;
        to += size;
        size /= FAN;
    }
}

// No part is sharper than a thirtieth of the system: the strong field inside a compact cluster must not excuse errors
// in the weak pull that moves it as a whole.
void make_part(global const real4 *sorted, global const Extent *pyramid, global const real4 *cube, global Part *parts,
               uint i, uint count, real softening_squared)
{
    Extent extent = range_extent(sorted, pyramid, count, (ulong)i * count / PARTS, (ulong)(i + 1) * count / PARTS);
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

// Returns whether common_bits would give at least `bits`, which is quicker to tell.
bool has_common_bits(global const ulong *keys, uint count, uint a, int b, int bits)
{
    ulong max_key_difference = LONG_MAX >> min(bits, 63);
    uint max_index_difference = UINT_MAX >> max(bits - 63, 0);
    return (uint)b < count && ((keys[a] ^ keys[b]) <= max_key_difference) & ((a ^ b) <= max_index_difference);
}

// Returns the last body, going from `start` in `direction`, that has `bits` in common with it.
uint end_of_node(global const ulong *keys, uint count, uint start, int direction, int bits)
{
    int step = 1, reached = 0;
    while (has_common_bits(keys, count, start, start + direction * step, bits)) {
        reached = step;
        step *= 2;
    }
    for (step /= 4; step; step /= 2)
        if (has_common_bits(keys, count, start, start + direction * (reached + step), bits))
            reached += step;
    return start + direction * reached;
}

// Returns the slot of the child that holds bodies first to last: under the neighbouring split with more common bits.
uint child_slot(uint first, uint last, int bits_before, int bits_after)
{
    return bits_before > bits_after ? 2 * first - 1 : 2 * last;
}

// The first is Barnes's criterion, size / angle + the offset of the centre of mass, with distance measured as the
// softened force measures it. Nothing within the box itself may take it for a point, unless the softening hides it.
real2 opening_radii(Extent extent, real3 centre, real inverse_angle, real softening_squared)
{
    real3 sides = extent.high.xyz - extent.low.xyz, offset = centre - (extent.low.xyz + extent.high.xyz) / 2;
    real size = max(max(sides.x, sides.y), sides.z), shift = sqrt(dot(offset, offset));
    real radius = size * inverse_angle + shift, hidden_squared = RELAXED ? 1.5f * softening_squared : 0;
    real square = max(radius * radius - softening_squared, (size + shift) * (size + shift) - hidden_squared);
    return size > 0 && extent.weighted.w > 0 ? (real2)(square, size * sqrt(extent.weighted.w)) : (real2)0;
}

// Work item i stores sorted body i, the node that splits after it, and part i. At each of the `levels`, a child within
// the level's size, of a node over it, becomes a group or a cell.
kernel void make_nodes(global const ulong *restrict keys, global const real4 *restrict sorted,
                       global const Extent *restrict pyramid, global real4 *restrict sources,
                       global real2 *restrict radii, global uint *restrict links, global uint2 *restrict groups,
                       global uint *counters, global Part *restrict parts, global uint *restrict parents,
                       global const real4 *restrict cube, uint count, real softening_squared, real inverse_angle,
                       uint levels)
{
    uint i = get_global_id(0);
    if (i < PARTS)
        make_part(sorted, pyramid, cube, parts, i, count, softening_squared);
    if (i >= count)
        return;
    int bits = common_bits(keys, count, i, i + 1);
    uint slot = child_slot(i, i, common_bits(keys, count, i, i - 1), bits);
    sources[slot] = sorted[i];
    radii[slot] = 0;
    parents[i] = NO_CELL;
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
    // A cube of even density has no quadrupole. Half or a quarter of one has, so it is always opened. A few bodies
    // have one whatever their cell's shape.
    bool is_cube = bits / 3 != max(bits_before, bits_after) / 3, has_few = RELAXED && last - first < 4;
    slot = child_slot(first, last, bits_before, bits_after);
    sources[slot] = (real4)(centre, extent.weighted.w);
    radii[slot] = opening_radii(extent, centre, is_cube || has_few ? inverse_angle : INFINITY, softening_squared);
    links[slot] = i;

    uint on_left = i + 1 - first, on_right = last - i;
    for (uint level = 0, least = 0, most = GROUP; level < levels && on_left + on_right > most; level++) {
        global uint2 *of_level = groups + first_of_level(level, count);
        if (least < on_left && on_left <= most)
            of_level[atomic_inc(counters + 2 * level)] = (uint2)(first, i + 1);
        if (least < on_right && on_right <= most)
            of_level[atomic_inc(counters + 2 * level)] = (uint2)(i + 1, last + 1);
        least = most;
        most *= BRANCHING;
    }
}
