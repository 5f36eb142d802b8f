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
