// Small real algorithms, whose use of barriers, local memory and atomics exposes faults of scheduling.
// Each section is built alone. GROUP is the work-group size, a power of two.

#ifdef HISTOGRAM
// Each group counts a strided share of the bytes in local memory, then adds its bins to the total.
kernel void histogram(global const uchar *bytes, uint count, global uint *bins)
{
    local uint own[256];
    for (uint bin = get_local_id(0); bin < 256; bin += GROUP)
        own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        atomic_inc(own + bytes[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = get_local_id(0); bin < 256; bin += GROUP)
        atomic_add(bins + bin, own[bin]);
}
#endif

#if defined(SCAN) || defined(RADIX_SORT)
// An exclusive prefix sum within each group, by doubling; `totals` gets each group's sum.
kernel void scan_groups(global uint *values, uint count, global uint *totals)
{
    local uint sums[GROUP];
    uint lane = get_local_id(0), i = get_global_id(0), own = i < count ? values[i] : 0;
    sums[lane] = own;
    for (uint reach = 1; reach < GROUP; reach *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint behind = lane >= reach ? sums[lane - reach] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[lane] += behind;
    }
    if (i < count)
        values[i] = sums[lane] - own;
    if (lane == GROUP - 1)
        totals[get_group_id(0)] = sums[lane];
}

kernel void add_offsets(global uint *values, uint count, global const uint *offsets)
{
    if (get_global_id(0) < count)
        values[get_global_id(0)] += offsets[get_group_id(0)];
}
#endif

#ifdef RADIX_SORT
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
#endif

#ifdef REDUCTION
// A strided sum in each work item, then a tree in local memory.
kernel void reduce(global const float *values, uint count, global float *sums)
{
    local float partial[GROUP];
    uint lane = get_local_id(0);
    float sum = 0;
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        sum += values[i];
    partial[lane] = sum;
    for (uint width = GROUP / 2; width; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < width)
            partial[lane] += partial[lane + width];
    }
    if (lane == 0)
        sums[get_group_id(0)] = partial[0];
}
#endif

#ifdef MATRIX_PRODUCT
// Square tiles of both factors in local memory; no side is a multiple of the tile.
kernel void multiply(global const float *a, global const float *b, global float *product,
                     uint rows, uint inner, uint columns)
{
    local float tile_a[TILE][TILE], tile_b[TILE][TILE];
    uint x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (uint start = 0; start < inner; start += TILE) {
        tile_a[y][x] = row < rows && start + x < inner ? a[row * inner + start + x] : 0;
        tile_b[y][x] = column < columns && start + y < inner ? b[(start + y) * columns + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < TILE; k++)
            sum += tile_a[y][k] * tile_b[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < rows && column < columns)
        product[row * columns + column] = sum;
}
#endif

#ifdef SOBEL
// One work item a pixel; the sampler repeats the edge.
kernel void sobel(read_only image2d_t picture, global float4 *edges)
{
    const sampler_t clamped = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 across = 0, down = 0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++) {
            float4 value = read_imagef(picture, clamped, at + (int2)(x, y));
            across += value * (float)(x * (2 - y * y));
            down += value * (float)(y * (2 - x * x));
        }
    edges[at.y * get_global_size(0) + at.x] = sqrt(across * across + down * down);
}
#endif

#ifdef MERSENNE_TWISTER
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
#endif

#ifdef AES
// The cipher of FIPS 197, one block and key a work item. The group works out the S-box in local memory.
uchar doubled(uchar value)
{
    return value << 1 ^ (value >> 7) * 0x1b;
}

uchar times(uchar a, uchar b)
{
    uchar product = 0;
    for (; b; b >>= 1, a = doubled(a))
        product ^= (b & 1) * a;
    return product;
}

uint4 substituted(local const uchar *box, uint4 words)
{
    return (uint4)(box[words.x & 255], box[words.y & 255], box[words.z & 255], box[words.w & 255]);
}

kernel void encrypt(global const uchar *keys, uint key_bytes, global uchar *blocks)
{
    local uchar box[256];
    for (uint value = get_local_id(0); value < 256; value += GROUP) {
        uchar inverse = 1, square = value;  // value to the power 254
        for (int bit = 1; bit < 8; bit++)
            inverse = times(inverse, square = times(square, square));
        uint spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4;
        box[value] = spread ^ spread >> 8 ^ 0x63;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint rounds = key_bytes / 4 + 6;
    uchar schedule[240], constant_byte = 1;
    for (uint i = 0; i < key_bytes; i++)
        schedule[i] = keys[get_global_id(0) * key_bytes + i];
    for (uint i = key_bytes; i < 16 * (rounds + 1); i++) {
        uint place = i % key_bytes;
        uchar before = schedule[i - 4];
        if (place < 4)
            before = box[schedule[i - place - 4 + (place + 1) % 4]];
        else if (key_bytes == 32 && place / 4 == 4)
            before = box[before];
        if (place == 0) {
            before ^= constant_byte;
            constant_byte = doubled(constant_byte);
        }
        schedule[i] = schedule[i - key_bytes] ^ before;
    }

    global uchar *block = blocks + get_global_id(0) * 16;
#if BYTEWISE
    // Byte arrays with computed indices in nested loops, which PoCL 3.1 vectorises wrongly for AVX-512.
    uchar state[16], moved[16];
    for (uint i = 0; i < 16; i++)
        state[i] = block[i] ^ schedule[i];
    for (uint turn = 1; turn <= rounds; turn++) {
        for (uint i = 0; i < 16; i++)
            moved[i] = box[state[(i + 4 * (i % 4)) % 16]];
        for (uint i = 0; i < 16; i++) {
            uint top = i / 4 * 4;
            uchar next = moved[top + (i + 1) % 4];
            uchar mixed = doubled(moved[i] ^ next) ^ next ^ moved[top + (i + 2) % 4] ^ moved[top + (i + 3) % 4];
            state[i] = (turn < rounds ? mixed : moved[i]) ^ schedule[16 * turn + i];
        }
    }
    for (uint i = 0; i < 16; i++)
        block[i] = state[i];
#else
    // The usual form on a GPU: a column of the state is one word, its first row the lowest byte.
    uint4 state = as_uint4(vload16(0, block) ^ vload16(0, schedule));
    for (uint turn = 1; turn <= rounds; turn++) {
        state = substituted(box, state) | substituted(box, state.yzwx >> 8) << 8
            | substituted(box, state.zwxy >> 16) << 16 | substituted(box, state.wxyz >> 24) << 24;
        if (turn < rounds) {
            uint4 next = rotate(state, (uint4)24), pair = state ^ next;
            state = ((pair & 0x7f7f7f7fu) << 1 ^ (pair >> 7 & 0x01010101u) * 0x1b) ^ next ^ rotate(pair, (uint4)16);
        }
        state ^= as_uint4(vload16(turn, schedule));
    }
    vstore16(as_uchar16(state), 0, block);
#endif
}
#endif
