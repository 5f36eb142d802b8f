// Sorts the bodies along a Morton curve, by key and then by index, with a sample sort.
//
// A sorted sample of the bodies splits the curve into buckets of a few dozen. Each body finds its bucket, moves there,
// and counts the bodies in it that go first. The sample is sorted in the same way, with a smaller sample of its own.
//
// Bodies are read in the order that the last step left, so neighbouring work items touch neighbouring buckets. That
// order and the races between items change only the speed, since no two bodies compare equal.

#include "real.cl"

// Two kernels compute each key, and must agree on it.
#pragma OPENCL FP_CONTRACT OFF

#define SAMPLE 256
#define SCAN_ITEMS 64
#define SCAN_BLOCK (16 * SCAN_ITEMS)

typedef struct {
    real4 body;
    ulong key;
    uint index, bucket;
} Entry;

#define PIECES (sizeof(Entry) / sizeof(uint4))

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

ulong morton_key(real4 body, real4 cube)
{
    real4 position = (body - cube) * cube.w;
    return spread(position.x) << 2 | spread(position.y) << 1 | spread(position.z);
}

// Returns where in the last order the sample's body i is. At an even stride, a lattice could fill one bucket.
uint sample_position(uint i, uint stride)
{
    uint hash = i * 2654435769u;
    return i * stride + mul_hi((hash ^ hash >> 15) * 2246822519u, stride);
}

// Returns how many of the values go before value i.
uint rank_of(local const real *values, uint i)
{
    uint rank = 0;
    for (uint j = 0; j < SAMPLE; j++)
        rank += (values[j] < values[i]) | ((values[j] == values[i]) & (j < i));
    return rank;
}

// One work group. The cube is centred on a sample's median and holds most of it, so an escaper has no say. It then
// sorts the first SAMPLE splitters.
kernel void begin_sort(global const real4 *restrict bodies, global const uint *restrict order,
                       global real4 *restrict cube, global ulong *restrict splitter_keys,
                       global uint *restrict splitter_indices, global uint8 *restrict counters, uint count)
{
    local real sample[3][SAMPLE], distances[SAMPLE], found[4];
    local ulong keys[SAMPLE];
    local uint indices[SAMPLE];
    uint lane = get_local_id(0), lanes = get_local_size(0);
    for (uint i = lane; i < SAMPLE; i += lanes) {
        real4 body = bodies[(ulong)i * count / SAMPLE];
        sample[0][i] = body.x;
        sample[1][i] = body.y;
        sample[2][i] = body.z;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint entry = lane; entry < 3 * SAMPLE; entry += lanes) {
        uint axis = entry / SAMPLE, i = entry % SAMPLE;
        if (rank_of(sample[axis], i) == SAMPLE / 2)
            found[axis] = sample[axis][i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = lane; i < SAMPLE; i += lanes)
        distances[i] = fabs(sample[0][i] - found[0]) + fabs(sample[1][i] - found[1]) + fabs(sample[2][i] - found[2]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = lane; i < SAMPLE; i += lanes)
        if (rank_of(distances, i) == SAMPLE * 15 / 16)
            found[3] = distances[i] > 0 ? 4 * distances[i] : 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    real4 own_cube = (real4)(found[0], found[1], found[2], 1 / found[3]);
    if (lane == 0) {
        *cube = own_cube;
        *counters = 0;  // for each level of the walk, the groups made and the groups walked
    }

    for (uint i = lane; i < SAMPLE; i += lanes) {
        indices[i] = order[sample_position(i, count / SAMPLE)];
        keys[i] = morton_key(bodies[indices[i]], own_cube);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = lane; i < SAMPLE; i += lanes) {
        uint rank = 0;
        for (uint j = 0; j < SAMPLE; j++)
            rank += (keys[j] < keys[i]) | ((keys[j] == keys[i]) & (indices[j] < indices[i]));
        splitter_keys[rank] = keys[i];
        splitter_indices[rank] = indices[i];
    }
}

// One work item for one body in every `stride`. It copies the body, and takes a slot in its bucket.
kernel void choose_buckets(global const real4 *restrict bodies, global const uint *restrict order,
                           global const real4 *restrict cube, global const ulong *restrict splitter_keys,
                           global const uint *restrict splitter_indices, global uint *sizes,
                           global uint *restrict block_starts, global real4 *restrict copies,
                           global uint2 *restrict slots, uint splitters, uint stride, uint count)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    if (i <= (splitters + 1) / SCAN_BLOCK)
        block_starts[i] = 0;
    uint index = order[sample_position(i, stride)];
    real4 body = bodies[index];
    ulong key = morton_key(body, *cube);
    uint bucket = 0;
    for (uint candidates = splitters + 1; candidates > 1; candidates -= candidates / 2) {
        uint middle = bucket + candidates / 2 - 1;
        uint is_after = splitter_keys[middle] < key;
        if (splitter_keys[middle] == key)
            is_after = splitter_indices[middle] < index;
        bucket += is_after * (candidates / 2);
    }
    copies[i] = body;
    slots[i] = (uint2)(bucket, atomic_inc(sizes + bucket));
}

// Sums the sizes of the buckets, which it leaves at zero for the next step. A work group takes a block of buckets,
// finds where each starts within the block, and adds the block's size to the start of every later block.
kernel __attribute__((reqd_work_group_size(SCAN_ITEMS, 1, 1)))
void scan_buckets(global uint4 *restrict sizes, global uint4 *restrict starts, global uint *block_starts)
{
    local uint totals[SCAN_ITEMS];
    uint first = 4 * get_global_id(0), lane = get_local_id(0), total = 0;
    uint4 own[4];
    #pragma unroll
    for (int i = 0; i < 4; i++) {
        uint4 size = sizes[first + i];
        sizes[first + i] = 0;
        own[i] = total + (uint4)(0, size.x, size.x + size.y, size.x + size.y + size.z);
        total = own[i].w + size.w;
    }
    totals[lane] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint before = 0, block_size = 0;
    for (uint other = 0; other < SCAN_ITEMS; other++) {
        before += other < lane ? totals[other] : 0;
        block_size += totals[other];
    }
    #pragma unroll
    for (int i = 0; i < 4; i++)
        starts[first + i] = before + own[i];
    for (uint block = get_group_id(0) + 1 + lane; block < get_num_groups(0); block += SCAN_ITEMS)
        atomic_add(block_starts + block, block_size);
}

uint bucket_start(global const uint *starts, global const uint *block_starts, uint bucket)
{
    return block_starts[bucket / SCAN_BLOCK] + starts[bucket];
}

// Moves each body to its slot. It takes a work item for each 16 bytes, so that a GPU stores a whole entry at once.
kernel void fill_buckets(global const real4 *restrict copies, global const uint2 *restrict slots,
                         global const uint *restrict order, global const real4 *restrict cube,
                         global uint4 *restrict entries, global const uint *restrict starts,
                         global const uint *restrict block_starts, uint stride, uint count)
{
    uint i = get_global_id(0) / PIECES, own = get_global_id(0) % PIECES;
    if (i >= count)
        return;
    uint bucket = slots[i].x, position = bucket_start(starts, block_starts, bucket) + slots[i].y;
    uint4 label = (uint4)(as_uint2(morton_key(copies[i], *cube)), order[sample_position(i, stride)], bucket);
    entries[PIECES * position + own] = own < PIECES / 2 ? ((global const uint4 *)(copies + i))[own] : label;
}

// One work item a body, which it moves to its place in the bucket.
kernel void sort_buckets(global const Entry *restrict entries, global const uint *restrict starts,
                         global const uint *restrict block_starts, global real4 *restrict sorted,
                         global ulong *restrict keys, global uint *restrict order, uint count)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    Entry own = entries[i];
    uint first = bucket_start(starts, block_starts, own.bucket);
    uint end = bucket_start(starts, block_starts, own.bucket + 1);
    uint position = first, equals = 0;
    for (uint other = first; other < end; other++) {
        position += entries[other].key < own.key;
        equals += entries[other].key == own.key;
    }
    if (equals > 1)
        for (uint other = first; other < end; other++)
            position += (entries[other].key == own.key) & (entries[other].index < own.index);
    sorted[position] = own.body;
    keys[position] = own.key;
    order[position] = own.index;
}
