// Advances the bodies that have mass, in one work group, until the frame ends or the launch has done its share of work.
//
// On a CPU the group is one work item, which sums WIDTH sources at once. On a GPU a TEAM of work items shares each sum.
// Every step is also put in `history`, from which the massless bodies find their sources afterwards.

// For the relative error of a predicted acceleration, over the sixth power of the step's angle. It sets the steps of
// eccentric binaries, whose errors add up over thousands of orbits.
#define TOLERANCE 0.2f

#include "hermite.cl"

#if GROUP == 1
#define SYNCHRONISE
#define COUNT_UP(counter) (counter)++
#else
#define SYNCHRONISE barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define COUNT_UP(counter) atomic_inc(&(counter))
#endif

// The predictions are kept in columns of `stride` values.
enum { POSITION = 0, OFFSET = 3, VELOCITY = 6, ACCELERATION = 9, MASS = 12, INDEX = 13 };

void put(global real *columns, int stride, int column, real4 value)
{
    columns[column * stride] = value.x;
    columns[(column + 1) * stride] = value.y;
    columns[(column + 2) * stride] = value.z;
}

real4 get(global const real *columns, int stride, int column)
{
    return (real4)(columns[column * stride], columns[(column + 1) * stride], columns[(column + 2) * stride], 0);
}

Prediction prediction_in(global const real *columns, int stride)
{
    Prediction predicted;
    predicted.position = get(columns, stride, POSITION), predicted.offset = get(columns, stride, OFFSET);
    predicted.velocity = get(columns, stride, VELOCITY), predicted.acceleration = get(columns, stride, ACCELERATION);
    predicted.mass = columns[MASS * stride];
    return predicted;
}

// Returns one team member's part of the sum for a body.
Force sum_part(global const real *columns, int stride, int body, int member, real step, real softening_squared)
{
    Prediction own = prediction_in(columns + body, stride);
    Pull pull = no_pull();
    for (int first = member * WIDTH; first < stride; first += TEAM * WIDTH) {
#define COLUMN(column) (*(global const reals *)(columns + (column) * stride + first))
        reals x = COLUMN(POSITION) - own.position.x, y = COLUMN(POSITION + 1) - own.position.y,
              z = COLUMN(POSITION + 2) - own.position.z;
        Sources sources;
        sources.x = x + (COLUMN(OFFSET) - own.offset.x);
        sources.y = y + (COLUMN(OFFSET + 1) - own.offset.y);
        sources.z = z + (COLUMN(OFFSET + 2) - own.offset.z);
        sources.vx = COLUMN(VELOCITY) - own.velocity.x;
        sources.vy = COLUMN(VELOCITY + 1) - own.velocity.y;
        sources.vz = COLUMN(VELOCITY + 2) - own.velocity.z;
        sources.ax = COLUMN(ACCELERATION) - own.acceleration.x;
        sources.ay = COLUMN(ACCELERATION + 1) - own.acceleration.y;
        sources.az = COLUMN(ACCELERATION + 2) - own.acceleration.z;
        sources.index = COLUMN(INDEX);
        sources.mass = sources.index == (real)body ? (reals)0 : COLUMN(MASS);
        pull = add_pull(pull, sources, own.mass, step, softening_squared);
    }
    Force force = force_of(pull, 0);
#pragma unroll
    for (int lane = 1; lane < WIDTH; lane++)
        force = joined(force, force_of(pull, lane));
    return force;
}

// Returns whether the body's history is now full.
bool record(global const Body *bodies, int body, global Body *history, global int *lengths, int capacity)
{
    if (!capacity)
        return false;
    history[body * capacity + lengths[body]] = bodies[body];
    return ++lengths[body] == capacity;
}

// Merges two bodies. The first takes the mass and the momentum of both.
void merge(global Body *bodies, int first, int second, long now, real tick)
{
    global Body *kept = bodies + first, *absorbed = bodies + second;
    Prediction one = predict(kept, now, tick), other = predict(absorbed, now, tick);
    real share = other.mass / (one.mass + other.mass);
    kept->position = one.position;
    kept->position_rest = kept->velocity_rest = 0;
    add_exactly(&kept->position, &kept->position_rest, one.offset + separation(one, other) * share);
    kept->velocity = one.velocity * (1 - share) + other.velocity * share;
    kept->mass += other.mass;
    absorbed->mass = 0;
    absorbed->host = first;
    absorbed->span = MAXFLOAT; // or its predictions, which are never corrected again, would overflow
    kept->time = absorbed->time = now;
    start_anew(kept), start_anew(absorbed);
    schedule(kept, tick), schedule(absorbed, tick);
}

int survivor_of(global const Body *bodies, int body)
{
    while (bodies[body].host != NONE)
        body = bodies[body].host;
    return body;
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void advance_massive(
    global Body *bodies, global real *columns, global int *active, global int *struck, global Body *history,
    global int *lengths, global float4 *trails, global uint *trail_counts, global Progress *progress, int count,
    int stride, int capacity, int most_work, real softening_squared, real angle, real tick, long end,
    int starts_frame)
{
    local long soonest[GROUP];
    local Force parts[GROUP];
    local int active_count, is_full, has_collision;
    const int item = get_local_id(0), member = item % TEAM;

    for (int body = item; body < count; body += GROUP) {
        if (starts_frame) {
            bodies[body].time = 0;
            schedule(bodies + body, tick);
        }
        lengths[body] = 0;
        struck[body] = NONE;
        record(bodies, body, history, lengths, capacity);
    }
    if (item == 0)
        is_full = 0;

    long now;
    uint steps = 0, sums = 0;
    for (int work = 0;;) { // `work` counts the iterations of one work item's loops
        now = NEVER;
        for (int body = item; body < count; body += GROUP)
            now = min(now, bodies[body].due);
        soonest[item] = now;
        if (item == 0)
            active_count = has_collision = 0;
        SYNCHRONISE;
        for (int other = 0; other < min(GROUP, count); other++)
            now = min(now, soonest[other]);
        if (now > end || is_full || work > most_work)
            break;

        for (int body = item; body < count; body += GROUP) {
            Prediction predicted = predict(bodies + body, now, tick);
            put(columns + body, stride, POSITION, predicted.position);
            put(columns + body, stride, OFFSET, predicted.offset);
            put(columns + body, stride, VELOCITY, predicted.velocity);
            put(columns + body, stride, ACCELERATION, predicted.acceleration);
            columns[MASS * stride + body] = predicted.mass;
            if (bodies[body].due == now)
                active[COUNT_UP(active_count)] = body; // in any order, on which no sum depends
        }
        SYNCHRONISE;

        const int due_count = active_count;
        for (int first = 0; first < due_count; first += GROUP / TEAM) {
            const int place = first + item / TEAM, body = place < due_count ? active[place] : NONE;
            if (body != NONE)
                parts[item] = sum_part(columns, stride, body, member, step_of(bodies + body, tick), softening_squared);
            SYNCHRONISE;
            if (body != NONE && member == 0) {
                Force force = parts[item];
                for (int other = 1; other < TEAM; other++)
                    force = joined(force, parts[item + other]);
                Prediction own = prediction_in(columns + body, stride);
                const bool has_partner = force.partner != NONE;
                Prediction partner = prediction_in(columns + (has_partner ? (int)force.partner : body), stride);
                const real own_angle = has_partner ? angle_near(own, partner, angle) : angle;
                correct(bodies + body, force, own.acceleration, tick, own_angle);
                extend_trail(bodies + body, trails, trail_counts);
                if (record(bodies, body, history, lengths, capacity))
                    is_full = 1;
                const bool is_step_too_short = end && bodies[body].longest_step < tick;
                if (has_partner && softening_squared == 0 && collide(own, partner, is_step_too_short))
                    struck[body] = (int)force.partner, has_collision = 1;
            }
            SYNCHRONISE;
            work += stride / (TEAM * WIDTH) + TEAM + 8;
            if (GROUP == 1 && work > most_work) // the others are still due in the next launch
                break;
        }

        if (item == 0 && has_collision) {
            for (int body = 0; body < count; body++) {
                if (struck[body] == NONE)
                    continue;
                int one = survivor_of(bodies, body), other = survivor_of(bodies, struck[body]);
                struck[body] = NONE;
                if (one == other)
                    continue;
                merge(bodies, min(one, other), max(one, other), now, tick);
                is_full = 1; // the next launch starts its history from the merged bodies
                progress->collisions++;
            }
        }
        SYNCHRONISE;
        steps++, sums += due_count;
        work += 2 * (count / GROUP + 1) + min(GROUP, count) + 4;
    }
    if (item == 0) {
        progress->reached = min(now - 1, end);
        progress->steps += steps;
        progress->sums += sums;
    }
}

// Writes every body's place for drawing. One work item a body.
kernel void place(global const Body *bodies, global real4 *positions, int count)
{
    int body = get_global_id(0);
    if (body < count)
        positions[bodies[body].row] = bodies[survivor_of(bodies, body)].position;
}
