// What building and walking the Barnes-Hut tree have in common.
//
// Bodies are sorted along a Morton curve, and the tree is the binary radix tree of their keys. The node
// that splits between sorted bodies s and s + 1 keeps its two children at 2s and 2s + 1 of three arrays:
//   sources  centre of mass, and mass
//   radii    the square of the distance within which the child is always opened, and its size × the root of its
//            mass, from which its error follows; both are 0 for a body
//   links    the child's own split
// The root is the first child of split count - 1, beside a massless one.
//
// A node is opened where taking it for a point would err by more than a set share of the targets' acceleration, as in
// Gadget. Small, light nodes then pass at wide angles, so the work for a body does not grow with their number. The
// acceleration is estimated afresh from PARTS stretches of the curve, so forces depend on the positions alone.
//
// The targets of a walk are nodes too. A group is a largest node of at most GROUP bodies, and forms level 0. The
// GPU's walk also has levels of cells, each with room for BRANCHING times as many bodies as the level below.

#include "real.cl"

// No path is longer than a key's bits, and those of the index that tells equal keys apart.
#define DEPTH (63 + 32)
#define FAN 8
#define PARTS 32
#define NO_CELL UINT_MAX

typedef struct {
    real4 weighted;  // the sums of mass × position, and of mass
    real4 low, high;
} Extent;

typedef struct {
    real4 source;
    real blur_squared;  // it pulls as a cloud of about that radius
} Part;

Extent merge_extents(Extent a, Extent b)
{
    Extent both = {a.weighted + b.weighted, min(a.low, b.low), max(a.high, b.high)};
    return both;
}

Extent body_extent(real4 body)
{
    Extent extent = {(real4)(body.xyz * body.w, body.w), body, body};
    return extent;
}

// Returns the extent of sorted bodies first to end - 1. `pyramid` holds that of each FAN bodies, then of each
// FAN of those, and so on. One work item can thus sum any node, without waiting for its children.
Extent range_extent(global const real4 *sorted, global const Extent *pyramid, uint count, uint first, uint end)
{
    Extent extent = {(real4)0, sorted[first], sorted[first]};
    while (first < end && first % FAN)
        extent = merge_extents(extent, body_extent(sorted[first++]));
    while (first < end && end % FAN)
        extent = merge_extents(extent, body_extent(sorted[--end]));
    for (first /= FAN, end /= FAN; first < end; first /= FAN, end /= FAN) {
        while (first < end && first % FAN)
            extent = merge_extents(extent, pyramid[first++]);
        while (first < end && end % FAN)
            extent = merge_extents(extent, pyramid[--end]);
        count /= FAN;
        pyramid += count;
    }
    return extent;
}

// Estimates the acceleration of bodies in the box. Where pulls cancel, it stays a quarter of their sum.
real typical_acceleration(Extent box, global const Part *parts)
{
    real3 middle = (box.low.xyz + box.high.xyz) / 2, corner = box.high.xyz - middle, net = 0;
    real sum = 0;
    for (int i = 0; i < PARTS; i++) {
        real3 d = parts[i].source.xyz - middle;
        real inverse = rsqrt(dot(d, d) + dot(corner, corner) + parts[i].blur_squared);
        real pull = parts[i].source.w * inverse * inverse;
        net += d * inverse * pull;
        sum += pull;
    }
    return 0.75f * length(net) + 0.25f * sum;
}

// A node errs by about mass × size² / (12 distance⁴). Its second radius times this is the square of the distance at
// which that is `error`.
real strictness_for(real error)
{
    return rsqrt(12 * error);
}

// A group of targets shares one list of sources, so a node is opened if it is near any part of their box.
// This is false for NaN, so a walk ends whatever the positions are.
bool must_open(real4 source, real2 radii, Extent box, real strictness, real softening_squared)
{
    real4 gap = source - min(max(source, box.low), box.high);
    real square = gap.x * gap.x + gap.y * gap.y + gap.z * gap.z;
    return (square < radii.x) | (square + softening_squared < radii.y * strictness);
}

// Returns where a level begins in the array of groups. Any body may be a group, but a cell has over GROUP bodies.
uint first_of_level(uint level, uint count)
{
    return level ? count + (level - 1) * (count / GROUP) : 0;
}

// A launch walks one slice of the groups of targets: from the end of the slice before it, to this.
uint end_of_slice(uint group_count, uint slice, uint slices)
{
    return (ulong)group_count * (slice + 1) / slices;
}

// Returns the next group for a worker. Each worker ended each earlier launch by drawing one number too many.
uint take_group(global uint *counters, uint slice)
{
    return atomic_inc(counters + 1) - slice * (uint)get_num_groups(0);
}

// Returns how many nodes to pop at once. Each may push two, so near the stack's end the walk goes depth first,
// for which DEPTH places are kept: the stack cannot overflow.
uint batch_size(uint top, int room, int most)
{
    return min((int)top, clamp(room - DEPTH - (int)top, 1, most));
}
