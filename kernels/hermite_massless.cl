// Advances the massless bodies through the history of those with mass. One work item a body, each with its own steps,
// so none waits for another's encounter. A step that ends after the history does is left for a later launch.

#define TOLERANCE 10 // as in hermite_massive.cl

#include "hermite.cl"

Prediction source_at(global const Body *entries, int length, long time, real tick)
{
    int low = 0;
    while (length > 1) {
        int skipped = length / 2;
        low += entries[low + skipped].time <= time ? skipped : 0;
        length -= skipped;
    }
    return predict(entries + low, time, tick);
}

kernel void advance_massless(global Body *bodies, global const Body *history, global const int *lengths,
                             global float4 *trails, global uint *trail_counts, global Progress *progress, int massive,
                             int count, int capacity, int most_steps, real softening_squared, real angle, real tick,
                             long end, int starts_frame)
{
    if (massive + get_global_id(0) >= count)
        return;
    global Body *body = bodies + massive + get_global_id(0);
    if (starts_frame) {
        body->time = 0;
        schedule(body, tick);
    }
    const long reached = progress->reached;
    int steps = 0;
    for (; steps < most_steps && body->due <= reached; steps++) {
        const long now = body->due;
        const real step = step_of(body, tick);
        Prediction own = predict(body, now, tick);
        Pull pull = no_pull();
        real power = 0, power_change = 0;
        for (int index = 0; index < massive; index++) {
            Prediction source = source_at(history + index * capacity, lengths[index], now, tick);
            real4 apart = separation(own, source), velocity = source.velocity - own.velocity;
            real4 acceleration = source.acceleration - own.acceleration;
            Sources sources = {apart.x,        apart.y,        apart.z,        velocity.x,  velocity.y, velocity.z,
                               acceleration.x, acceleration.y, acceleration.z, source.mass, index};
            pull = add_pull(pull, sources, 0, step, softening_squared);
            Force part = force_of(add_pull(no_pull(), sources, 0, step, softening_squared), 0);
            power += dot(part.acceleration, source.velocity);
            power_change += dot(part.jerk, source.velocity) + dot(part.acceleration, source.acceleration * step);
        }
        Force force = force_of(pull, 0);
        const bool is_warming_up = body->warm_up;
        if (!is_warming_up) {
            real change_before = body->power_change * (step / body->span);
            body->energy += step * ((body->power + power) / 2 + (change_before - power_change) / 12);
        }
        body->power = power, body->power_change = power_change;
        correct(body, force, own.acceleration, tick, angle);
        extend_trail(body, trails, trail_counts);

        if (force.partner != NONE && softening_squared == 0) {
            int index = (int)force.partner;
            Prediction partner = source_at(history + index * capacity, lengths[index], now, tick);
            if (collide(own, partner, end && body->longest_step < tick)) {
                body->host = index;
                schedule(body, tick);
                atomic_inc(&progress->collisions);
                return;
            }
        }

        // Its energy may change only by the work of the moving sources, so what is left over measures its error.
        real kinetic = dot(body->velocity, body->velocity) / 2, scale = kinetic - body->potential;
        if (is_warming_up)
            body->energy = kinetic + body->potential, body->energy_scale = scale;
        if (now == FRAME_TICKS && scale != 0) {
            float share = (kinetic + body->potential - body->energy) / max(scale, body->energy_scale);
            uint error = as_uint(fabs(share));
            if (error > progress->worst_error)
                atomic_max(&progress->worst_error, error);
        }
    }
    if (steps)
        atomic_add(&progress->sums, steps);
    if (body->due <= reached)
        atomic_inc(&progress->unfinished);
}
