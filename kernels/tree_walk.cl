// Walks the tree on a GPU: the acceleration of every body and, if POTENTIAL is 1, its potential in w.
//
// The far field is shared down the tree. `walk_cells` runs for each level of cells, the largest first. A cell sums
// the nodes that are far from it in an expansion, and lists the others. The cells and groups inside it start from
// that list instead of the root. `walk` does the same for each group, but its near nodes pull on every target, as in
// all-pairs gravity. It then adds the expansions of the group and of the cells around it.
//
// A work group of 32 takes one cell or group, and another when it is done. Each item tests its own nodes, so the walk
// does not diverge. Accepted nodes queue in local memory, and are summed about 32 at a time. Places in the stack and
// the queue come from counting votes, never from a race, so sums are in the same order every time.
//
// Where the driver CUTS_LOOPS, there are no cells, and a work group takes only one group. counters[2] tells the host if
// even that was too long.

#include "expansion.cl"
#include "tree.cl"
#include "warp.cl"

#define ROWS (GROUP / LANES)  // of targets, with one for each work item
#define NODES_PER_ITEM 2
#define BATCH (NODES_PER_ITEM * LANES)
#define QUEUE (BATCH + 2 * LANES)
#define STACK_NODES (2 * STACK)  // STACK counts pairs of children
#define UNROLL 4

// These are fitted, so that neither the median error nor the 99th percentile is above that of a walk from the root.
#define NODE_ERROR 0.56f  // in tolerances
#define EXPANSION_ERROR 0.16f
#define GROUP_RATIO 0.85f  // the most that an expansion's radius may be of a source's distance
#define CELL_RATIO 0.45f

// A large node errs alike for a whole galaxy, so its error does work on the orbit, and the energy drifts. A cell
// therefore allows such nodes a quarter of the error. That costs little, since all of its groups share them.
#define CELL_STRICTNESS 2

// Its list of nodes follows it in memory.
typedef struct {
    Expansion far;
    real typical_acceleration;
    uint parent, length;
} Cell;

typedef struct {
    union {
        uint stack[STACK_NODES];
        Column columns[TERMS / 2];
    } either;
    real4 queue[QUEUE];  // near nodes from the front, and far ones from the back
    uchar ballots[NODES_PER_ITEM][LANES];
    uint taken;
} Scratch;

typedef struct {
    global const real4 *sources;
    global const real2 *radii;
    global const uint *links;
    uint root;
    real softening_squared, tolerance;
} Tree;

// What a walk is for. A cell has a list for its near nodes, and a group has bodies for them to pull on.
typedef struct {
    Extent box;
    real typical_acceleration;
    global const Cell *parent;
    bool is_cell;
    uint size;  // the list's capacity, or the number of bodies
    global uint *list;
    global const real4 *bodies;
    local real4 *totals;
} Target;

global const Cell *cell_at(global const uint8 *cells, uint offset)
{
    return offset == NO_CELL ? 0 : (global const Cell *)(cells + offset);
}

uint next_group(global uint *counters, uint slice, local Scratch *scratch)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        scratch->taken = take_group(counters, slice);
    barrier(CLK_LOCAL_MEM_FENCE);
    return scratch->taken;
}

// Returns whether this work item has used up its loops, by trying one.
bool loops_are_cut(uint count)
{
    uint bits = 0;
    while (count >> bits)
        bits++;
    return bits != 32 - clz(count);
}

// Adds the pull of the sources to the group's totals. `rows` must be a constant, so that the sums stay in registers.
INLINE void pull_rows(int rows, Target group, local const real4 *sources, uint count, real softening_squared)
{
    uint lane = get_local_id(0);
    real3 positions[ROWS];
    real4 sums[ROWS];
    #pragma unroll
    for (int row = 0; row < rows; row++) {
        positions[row] = group.bodies[min(row * LANES + lane, group.size - 1)].xyz;
        sums[row] = 0;
    }
    #pragma unroll UNROLL
    for (uint i = 0; i < count; i++) {
        real4 source = sources[i];
        #pragma unroll
        for (int row = 0; row < rows; row++) {
            real3 d = source.xyz - positions[row];
            real square = softened_square(d, softening_squared), inverse = RSQRT(square);
            sums[row].xyz += d * ((inverse * inverse) * (inverse * source.w));
            if (POTENTIAL && square > softening_squared)
                sums[row].w -= inverse * source.w;
        }
    }
    #pragma unroll
    for (int row = 0; row < rows; row++)
        group.totals[row * LANES + lane] += sums[row];
}

// Walks from the parent's list, or from the root. It sums the far nodes in `far`, and returns the list's length.
INLINE uint traverse(Tree tree, Target target, Expansion *far, local Scratch *scratch)
{
    uint lane = get_local_id(0);
    real softening_squared = tree.softening_squared, error = tree.tolerance * target.typical_acceleration;
    real strictness = strictness_for(NODE_ERROR * error);
    // Below a theta of 0.5, the sources grow so many that each must err by less.
    real max_error = EXPANSION_ERROR * error * min(9.5f * sqrt(sqrt(tree.tolerance)), (real)1);
    real max_ratio = target.is_cell ? CELL_RATIO : GROUP_RATIO;
    begin_expansion(far, target.box.low.xyz, target.box.high.xyz);

    local uint *stack = scratch->either.stack;
    uint unread = target.parent ? target.parent->length : 0, top = target.parent ? 0 : 1, nears = 0, fars = 0, batch;
    if (lane == 0)
        stack[0] = tree.root;
    do {
        if (top < BATCH && unread) {
            uint moved = min(unread, (uint)clamp(STACK_NODES - DEPTH - (int)top, 0, 2 * BATCH));
            unread -= moved;
            global const uint *inherited = (global const uint *)(target.parent + 1) + unread;
            #pragma unroll
            for (uint first = 0; first < 2 * BATCH; first += LANES)
                if (first + lane < moved)
                    stack[top + first + lane] = inherited[first + lane];
            top += moved;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        batch = batch_size(top, STACK_NODES, BATCH);
        // A cell opens no node unless its list could still hold all that are left, so the list cannot overflow.
        bool has_room = unread + top + nears + batch <= target.size;
        top -= batch;
        uint nodes[NODES_PER_ITEM], links[NODES_PER_ITEM];
        real4 sources[NODES_PER_ITEM];
        real2 radii[NODES_PER_ITEM];
        #pragma unroll
        for (int k = 0; k < NODES_PER_ITEM; k++) {
            nodes[k] = k * LANES + lane < batch ? stack[top + k * LANES + lane] : 0;
            sources[k] = tree.sources[nodes[k]];
            radii[k] = tree.radii[nodes[k]];
            links[k] = tree.links[nodes[k]];
        }

        // Earlier nodes are summed here, while these are on their way from memory. The last turn empties the queue.
        uint enough = batch ? LANES : 1;
        for (; fars >= enough; fars -= min(fars, (uint)LANES))
            if (lane < fars)
                add_source(far, scratch->queue[QUEUE - fars + lane], softening_squared);
        if (!target.is_cell && nears >= enough) {
            uint kept = batch ? nears % UNROLL : 0;
            #pragma unroll
            for (int rows = 1; rows <= ROWS; rows++)
                if (rows == (target.size + LANES - 1) / LANES)
                    pull_rows(rows, target, scratch->queue + kept, nears - kept, softening_squared);
            nears = kept;
        }

        #pragma unroll
        for (int k = 0; k < NODES_PER_ITEM; k++) {
            bool is_active = k * LANES + lane < batch;
            // A cell leaves nodes smaller than itself to the groups, of which few need them opened.
            bool cell_may_open = has_room & (radii[k].x + softening_squared > far->radius * far->radius);
            real own_strictness = target.is_cell & cell_may_open ? CELL_STRICTNESS * strictness : strictness;
            bool opens = is_active & must_open(sources[k], radii[k], target.box, own_strictness, softening_squared);
            bool is_far = !POTENTIAL & is_active & !opens
                          & can_expand(far, sources[k], max_ratio, max_error, softening_squared);
            opens &= !target.is_cell | cell_may_open;
            bool is_near = is_active & !opens & !is_far;

            uint3 all = votes(opens, is_far, is_near, scratch->ballots[k]);
            uint rank = popcount((opens ? all.x : is_far ? all.y : all.z) & ((1u << lane) - 1));
            if (opens) {
                stack[top + 2 * rank] = 2 * links[k];
                stack[top + 2 * rank + 1] = 2 * links[k] + 1;
            }
            if (is_near & target.is_cell)
                target.list[nears + rank] = nodes[k];
            if (is_far | (is_near & !target.is_cell))
                scratch->queue[is_far ? QUEUE - 1 - fars - rank : nears + rank] = sources[k];
            top += 2 * popcount(all.x);
            fars += popcount(all.y);
            nears += popcount(all.z);
        }
    } while (batch);

    reduce(far->terms, TERMS / 2, SUM, scratch->either.columns);
    reduce(far->terms + TERMS / 2, TERMS / 2, SUM, scratch->either.columns);
    return nears;
}

// This level's part of `cells` starts at `offset`, and gives each cell room in proportion to its bodies. So where a
// cell lies and what it holds depend on no race. `parents` gives the smallest cell around each body so far.
kernel __attribute__((reqd_work_group_size(LANES, 1, 1)))
void walk_cells(global const real4 *restrict sorted, global const Extent *restrict pyramid,
                global const real4 *restrict sources, global const real2 *restrict radii,
                global const uint *restrict links, global const uint2 *restrict groups, global uint *counters,
                global const Part *restrict parts, uint count, real softening_squared, real tolerance,
                global uint *parents, global uint8 *cells, uint level, uint offset, uint bytes_per_body, uint slice,
                uint slices)
{
    local Scratch scratch;
    Tree tree = {sources, radii, links, 2 * (count - 1), softening_squared, tolerance};
    counters += 2 * level;
    groups += first_of_level(level, count);
    uint lane = get_local_id(0), end_of_groups = end_of_slice(counters[0], slice, slices);
    while (true) {
        uint taken = next_group(counters, slice, &scratch);
        if (taken >= end_of_groups)
            return;
        uint first = groups[taken].x, end = groups[taken].y, parent_offset = parents[first];
        uint own_offset = offset + (ulong)first * bytes_per_body / sizeof(uint8);
        uint size_bytes = (offset + (ulong)end * bytes_per_body / sizeof(uint8) - own_offset) * sizeof(uint8);
        global const Cell *parent = cell_at(cells, parent_offset);
        if (size_bytes < sizeof(Cell) + (parent ? parent->length : 1) * sizeof(uint))
            continue;  // Its groups start from the parent's list.

        global Cell *cell = (global Cell *)(cells + own_offset);
        Extent box = range_extent(sorted, pyramid, count, first, end);
        uint capacity = (size_bytes - sizeof(Cell)) / sizeof(uint);
        Target target = {box, typical_acceleration(box, parts), parent, true, capacity, (global uint *)(cell + 1)};
        Expansion far;
        uint length = traverse(tree, target, &far, &scratch);
        if (lane == 0) {
            store_expansion(&far, &cell->far);
            cell->typical_acceleration = target.typical_acceleration;
            cell->parent = parent_offset;
            cell->length = length;
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
        for (uint body = first + lane; body < end; body += LANES)
            parents[body] = own_offset;
    }
}

kernel __attribute__((reqd_work_group_size(LANES, 1, 1)))
void walk(global const real4 *restrict sorted, global const Extent *restrict pyramid,
          global const real4 *restrict sources, global const real2 *restrict radii,
          global const uint *restrict links, global const uint2 *restrict groups, global uint *counters,
          global const Part *restrict parts, uint count, real softening_squared, real tolerance,
          global const uint *restrict parents, global const uint8 *restrict cells, global const uint *restrict order,
          global real4 *restrict accelerations, uint slice, uint slices)
{
    local Scratch scratch;
    local real4 totals[GROUP];
    Tree tree = {sources, radii, links, 2 * (count - 1), softening_squared, tolerance};
    uint lane = get_local_id(0), end_of_groups = end_of_slice(counters[0], slice, slices);
    do {
        uint taken = next_group(counters, slice, &scratch);
        if (taken >= end_of_groups)
            return;
        uint first = groups[taken].x, size = groups[taken].y - first;
        global const Cell *parent = cell_at(cells, parents[first]);
        real3 low = INFINITY, high = -INFINITY;
        #pragma unroll
        for (int row = 0; row < ROWS; row++) {
            real3 position = sorted[first + min(row * LANES + lane, size - 1)].xyz;
            low = min(low, position);
            high = max(high, position);
            totals[row * LANES + lane] = 0;
        }
        real bounds[6] = {-low.x, -low.y, -low.z, high.x, high.y, high.z};
        reduce(bounds, 6, MAXIMUM, scratch.either.columns);
        Extent box = {(real4)0, (real4)(-three(bounds), 0), (real4)(three(bounds + 3), 0)};
        real acceleration = parent ? parent->typical_acceleration : typical_acceleration(box, parts);
        Target target = {box, acceleration, parent, false, size, 0, sorted + first, totals};
        Expansion far;
        traverse(tree, target, &far, &scratch);

        while (true) {
            #pragma unroll 1
            for (uint i = lane; i < size; i += LANES)
                totals[i].xyz += evaluate_expansion(&far, sorted[first + i].xyz);
            if (!parent)
                break;
            load_expansion(&far, &parent->far);
            parent = cell_at(cells, parent->parent);
        }
        #pragma unroll
        for (int row = 0; row < ROWS; row++)
            if (row * LANES + lane < size)
                accelerations[order[first + row * LANES + lane]] = totals[row * LANES + lane];
    } while (!CUTS_LOOPS);
    if (loops_are_cut(count))
        counters[2] = 1;
}
