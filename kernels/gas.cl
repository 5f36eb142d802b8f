// Gas as sticky parcels: those that share a cell lose their motion relative to each other, and keep their momentum.
// A parcel whose surroundings grow denser forms a cluster of stars. Lengths and times are in the disc's units.
//
// Only cells that hold gas exist, in a hash table. Which slot a cell gets depends on the order of the work
// items, but its sums are integers and do not, so runs repeat.

#define QUANTA 512.0f      // in a speed of 1
#define FASTEST 7.0f       // so that 2^19 parcels cannot overflow a sum
#define SOUND_SPEED 0.04f  // slower motion is left, in place of pressure
#define COLLISION_RATE 1.9f  // at a density of 1
#define MAX_COLLISION_RATE 0.7f
#define SMOOTHING_TIME 0.4f
#define SETTLING_TIME 6.0f
#define MIN_COMPRESSION 1.5f
#define THIN_DENSITY 0.008f  // gas thinner than this does not count as compressed, since that is mostly noise

typedef struct {
    float density;          // smoothed, since a cell holds few parcels
    float settled_density;  // what it has been for a while
    float progress;         // the clusters that it has formed, and the share of the next
    float age;              // of its last cluster, as a share of the time for which one shines
} Cloud;

// One work item a parcel. It adds its velocity and a count of 1 to its cell. `slot_count` is a power of 2.
kernel void deposit(global const float4 *restrict positions, global const float4 *restrict velocities, uint first,
                    uint count, global uint *restrict slots, global int *sums, global uint *keys,
                    global const uint4 *restrict centres, uint slot_count, float cell_size)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    // A fixed grid would print itself on the gas. A core's last bits shift it, alike in a run and in its continuation.
    float3 shift = convert_float3(centres[0].xyz * 2654435769u >> 8) * 0x1p-24f;
    int3 cell = convert_int3(clamp(positions[first + i].xyz * (1 / cell_size) + shift, -1e6f, 1e6f) + 0x1p20f) & 1023;
    uint key = 1 + (cell.x | cell.y << 10 | cell.z << 20), slot = (key * 2654435769u >> 8) & (slot_count - 1);
    while (keys[slot] != key) {
        uint found = atomic_cmpxchg(keys + slot, 0, key);
        if (found == 0 || found == key)
            break;
        slot = (slot + 1) & (slot_count - 1);
    }
    slots[i] = slot;
    float3 above_zero = clamp(velocities[first + i].xyz, -FASTEST, FASTEST) + FASTEST;  // so that truncating rounds
    int3 velocity = convert_int3(above_zero * QUANTA + 0.5f) - (int)(FASTEST * QUANTA);
    atomic_add(sums + 4 * slot, velocity.x);
    atomic_add(sums + 4 * slot + 1, velocity.y);
    atomic_add(sums + 4 * slot + 2, velocity.z);
    atomic_inc(sums + 4 * slot + 3);
}

// Returns the share of a difference that decays in that many of its time constants. It is stable for any step.
float decayed(float span)
{
    return span / (1 + span);
}

// One work item a parcel.
kernel void collide(global float4 *restrict velocities, uint first, uint count, global const uint *restrict slots,
                    global const int4 *restrict sums, global Cloud *restrict clouds, float density_of_one,
                    float dt, float ageing)
{
    uint i = get_global_id(0);
    if (i >= count)
        return;
    float4 sum = convert_float4(sums[slots[i]]);
    float density = (sum.w - 1) * density_of_one;
    float3 relative = velocities[first + i].xyz - sum.xyz / (sum.w * QUANTA);
    float square = dot(relative, relative), supersonic = square / (square + SOUND_SPEED * SOUND_SPEED);
    float collisions = min(COLLISION_RATE * sqrt(density), MAX_COLLISION_RATE) * dt;
    velocities[first + i].xyz -= relative * (supersonic * decayed(collisions));

    Cloud cloud = clouds[i];
    cloud.density += (density - cloud.density) * decayed(dt / SMOOTHING_TIME);
    cloud.settled_density += (cloud.density - cloud.settled_density) * decayed(dt / SETTLING_TIME);
    // Schmidt's law, in which the rate goes as the root of the density, for the gas that has been compressed.
    float compression = clamp(cloud.density / (cloud.settled_density + THIN_DENSITY) - MIN_COMPRESSION, 0.0f, 2.0f);
    float progress = cloud.progress + sqrt(cloud.density) * compression * dt;
    cloud.age = min(cloud.age + ageing, 1.0f);
    if (cloud.age == 1) {  // or a cluster that still shines would vanish
        cloud.age = (int)progress > (int)cloud.progress ? 0 : 1;
        cloud.progress = progress;
    }
    clouds[i] = cloud;
}

// One work item a parcel. It leaves the table empty for the next step.
kernel void clear_cells(uint count, global const uint *restrict slots, global int4 *sums, global uint *keys)
{
    if (get_global_id(0) < count) {
        uint slot = slots[get_global_id(0)];
        sums[slot] = 0;
        keys[slot] = 0;
    }
}
