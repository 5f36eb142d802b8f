// NVIDIA instructions that OpenCL C does not reach.

// native_rsqrt adds a test and two multiplications for denormal arguments, which never occur here.
float rsqrt_flushed(float value)
{
    float result;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
    return result;
}

float from_lane(float value, int lane)
{
    float result;
    asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, 0xffffffff;" : "=f"(result) : "f"(value), "r"(lane));
    return result;
}

uint ballot(bool yes)
{
    uint all;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }"
                 : "=r"(all) : "r"((uint)yes));
    return all;
}

void sync_warp(void)
{
    asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
}

void add_atomically(global long *total, long value)
{
    asm volatile("red.global.add.u64 [%0], %1;" ::"l"(total), "l"(value) : "memory");
}
