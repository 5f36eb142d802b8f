// The Hermite scheme of sixth order with block time steps (Nitadori and Makino 2008): what its two kernels share.
//
// A step predicts every source to the step's end, sums the acceleration there with its first two derivatives, and
// integrates the quintic that joins those to the ones at the step's start. That quintic then predicts the next step.
//
// Time is counted in ticks, of which a frame has FRAME_TICKS. Each body has its own step, a power of two of them, so
// all land exactly on the frame's end. Derivatives are multiplied by powers of the step, or they would overflow a float.

#include "real.cl"

#if !DOUBLE
#pragma OPENCL FP_CONTRACT OFF // or Mesa's compiler may regroup the sums that keep what rounding leaves out
#endif

#define FRAME_TICKS (1L << 60)
#define NEVER (1L << 62)
#define NONE (-1)

#if WIDTH == 1
typedef real reals;
#else
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
typedef JOIN(REAL, WIDTH) reals;
#endif

#if DOUBLE
#define ROUNDING 2.2e-16
#define LEAST_SQUARE 1e-100
#else
#define ROUNDING 1.2e-7f
#define LEAST_SQUARE 1e-24f
#endif

// gravity/hermite.py has the same fields.
typedef struct {
    // Each `rest` holds what rounding left out, so that a close pair is as exact far from the origin as at it.
    real4 position, position_rest, velocity, velocity_rest;
    real4 terms[6]; // of the acceleration's Taylor series at `time`, in powers of elapsed time / span
    real4 heading;  // the velocity at the last point of its trail
    long time, due; // the start and the end of its present step
    real mass, span, longest_step, potential;
    // Of a massless body: its energy at the start plus the work of the moving sources since, and that work's rate.
    real energy, energy_scale, power, power_change;
    int row;     // in the user's order
    int host;    // the body that it has hit, and now moves with
    int warm_up; // how many sums it needs before it can step: one for the acceleration, and one for its derivatives
    int trail;
} Body;

typedef struct {
    real4 position, offset, velocity, acceleration; // its place is position + offset
    real mass;
} Prediction;

// The bodies that pull, WIDTH at a time, as seen from the one that they pull.
typedef struct {
    reals x, y, z, vx, vy, vz, ax, ay, az, mass, index;
} Sources;

typedef struct {
    reals ax, ay, az, jx, jy, jz, sx, sy, sz; // acceleration, jerk and snap
    reals potential, size;                    // size is the sum of the pulls' magnitudes
    reals rate_squared, partner;              // how quickly the quickest pair changes, and with which source
} Pull;

// Knuth's two-sum.
real4 lost_in_sum(real4 first, real4 second)
{
    real4 sum = first + second, added = sum - first;
    return (first - (sum - added)) + (second - added);
}

Prediction predict(global const Body *body, long time, real tick)
{
    real elapsed = (real)(time - body->time) * tick, s = elapsed / body->span, s2 = s * s;
    real4 t0 = body->terms[0], t1 = body->terms[1] * s, t2 = body->terms[2] * s2, t3 = body->terms[3] * (s2 * s);
    real4 t4 = body->terms[4] * (s2 * s2), t5 = body->terms[5] * (s2 * s2 * s);
    const real one = 1;
    real4 kick = t0 + t1 * (one / 2) + t2 * (one / 3) + t3 * (one / 4) + t4 * (one / 5) + t5 * (one / 6);
    real4 bend = t0 / 2 + t1 * (one / 6) + t2 * (one / 12) + t3 * (one / 20) + t4 * (one / 30) + t5 * (one / 42);
    Prediction predicted;
    predicted.position = body->position;
#if DOUBLE
    predicted.offset = body->position_rest + (body->velocity + bend * elapsed) * elapsed;
#else
    // Rounding the distance that it has moved would shake a planet by more than a passing comet can bear. So the leading
    // 12 bits of the speed and of the time are multiplied apart, which is exact.
    float4 speed = body->velocity * tick, rough_speed = as_float4(as_int4(speed) & ~0xfff);
    float rough_ticks = as_float(as_int((float)(time - body->time)) & ~0xfff);
    float4 way = rough_speed * rough_ticks;
    predicted.position += way;
    predicted.offset = lost_in_sum(body->position, way) + body->position_rest + (speed - rough_speed) * rough_ticks +
                       speed * (float)(time - body->time - (long)rough_ticks) + bend * elapsed * elapsed;
#endif
    predicted.velocity = body->velocity + kick * elapsed;
    predicted.acceleration = t0 + t1 + t2 + t3 + t4 + t5;
    predicted.mass = body->mass;
    return predicted;
}

real4 separation(Prediction from, Prediction to)
{
    return (to.position - from.position) + (to.offset - from.offset);
}

Pull no_pull(void)
{
    Pull pull;
    pull.ax = pull.ay = pull.az = pull.jx = pull.jy = pull.jz = pull.sx = pull.sy = pull.sz = 0;
    pull.potential = pull.size = pull.rate_squared = 0;
    pull.partner = NONE;
    return pull;
}

// A source with no mass is skipped.
Pull add_pull(Pull pull, Sources s, real own_mass, real step, real softening_squared)
{
    reals square = s.x * s.x + s.y * s.y + s.z * s.z + (softening_squared + LEAST_SQUARE);
    reals inverse = s.mass > 0 ? 1 / sqrt(square) : (reals)0, inverse_square = inverse * inverse;
    reals depth = s.mass * inverse, weight = depth * inverse_square;
    reals speed_squared = s.vx * s.vx + s.vy * s.vy + s.vz * s.vz;
    reals wx = s.vx * step, wy = s.vy * step, wz = s.vz * step;
    reals gx = s.ax * step * step, gy = s.ay * step * step, gz = s.az * step * step;
    reals alpha = (s.x * wx + s.y * wy + s.z * wz) * inverse_square;
    reals beta = (speed_squared * step * step + s.x * gx + s.y * gy + s.z * gz) * inverse_square + alpha * alpha;
    reals ax = weight * s.x, ay = weight * s.y, az = weight * s.z;
    alpha *= 3, beta *= 3;
    reals jx = weight * wx - alpha * ax, jy = weight * wy - alpha * ay, jz = weight * wz - alpha * az;
    alpha *= 2;
    pull.ax += ax, pull.ay += ay, pull.az += az;
    pull.jx += jx, pull.jy += jy, pull.jz += jz;
    pull.sx += weight * gx - alpha * jx - beta * ax;
    pull.sy += weight * gy - alpha * jy - beta * ay;
    pull.sz += weight * gz - alpha * jz - beta * az;
    pull.potential -= depth;
    pull.size += depth * inverse;
    reals rate_squared = (speed_squared + depth + own_mass * inverse) * inverse_square;
    pull.partner = rate_squared > pull.rate_squared ? s.index : pull.partner;
    pull.rate_squared = rate_squared > pull.rate_squared ? rate_squared : pull.rate_squared;
    return pull;
}

// A Pull, summed over its lanes and over the work items that shared it.
typedef struct {
    real4 acceleration, jerk, snap;
    real potential, size, rate_squared, partner;
} Force;

Force joined(Force first, Force second)
{
    first.acceleration += second.acceleration, first.jerk += second.jerk, first.snap += second.snap;
    first.potential += second.potential, first.size += second.size;
    if (second.rate_squared > first.rate_squared)
        first.rate_squared = second.rate_squared, first.partner = second.partner;
    return first;
}

#if WIDTH == 1
#define LANE(values, lane) (values)
#else
#define LANE(values, lane) ((values)[lane])
#endif

Force force_of(Pull pull, int lane)
{
    Force force;
    force.acceleration = (real4)(LANE(pull.ax, lane), LANE(pull.ay, lane), LANE(pull.az, lane), 0);
    force.jerk = (real4)(LANE(pull.jx, lane), LANE(pull.jy, lane), LANE(pull.jz, lane), 0);
    force.snap = (real4)(LANE(pull.sx, lane), LANE(pull.sy, lane), LANE(pull.sz, lane), 0);
    force.potential = LANE(pull.potential, lane), force.size = LANE(pull.size, lane);
    force.rate_squared = LANE(pull.rate_squared, lane), force.partner = LANE(pull.partner, lane);
    return force;
}

void add_exactly(global real4 *value, global real4 *rest, real4 change)
{
    real4 addend = *rest + change;
    *rest = lost_in_sum(*value, addend);
    *value += addend;
}

void schedule(global Body *body, real tick)
{
    real ticks = clamp(body->longest_step / tick * 1.001f, (real)1, (real)FRAME_TICKS);
    long step = 1L << (63 - clz((long)ticks));
    if (body->time)
        step = min(step, body->time & -body->time);
    body->due = body->host != NONE ? NEVER : body->warm_up ? body->time : body->time + step;
}

// Returns the time by whose powers the derivatives in the body's next sum are multiplied.
real step_of(global const Body *body, real tick)
{
    return body->warm_up == 2 ? 0 : body->warm_up ? body->span : (real)(body->due - body->time) * tick;
}

void start_anew(global Body *body)
{
    body->terms[0] = body->terms[1] = body->terms[2] = body->terms[3] = body->terms[4] = body->terms[5] = 0;
    body->warm_up = 2;
}

// Takes the body to the end of its step. `angle` is how far, in radians, its quickest pair may turn in the next.
void correct(global Body *body, Force force, real4 predicted_acceleration, real tick, real angle)
{
    real step = step_of(body, tick), by_pairs = angle / sqrt(force.rate_squared + LEAST_SQUARE);
    real4 half_snap = force.snap / 2;
    if (body->warm_up) {
        // The higher terms are not known yet, so the first step is short.
        if (--body->warm_up)
            body->span = body->longest_step = min(by_pairs, (real)1) / 32;
    } else {
        real ratio = step / body->span;
        real4 b0 = body->terms[0], b1 = body->terms[1] * ratio, b2 = body->terms[2] * (ratio * ratio);
        real4 value = force.acceleration - b0 - b1 - b2, slope = force.jerk - b1 - 2 * b2, curve = half_snap - b2;
        real4 b3 = 10 * value - 4 * slope + curve, b4 = 7 * slope - 15 * value - 2 * curve;
        real4 b5 = 6 * value - 3 * slope + curve;
        real4 bend = b0 / 2 + (b1 * 70 + b2 * 35 + b3 * 21 + b4 * 14 + b5 * 10) / 420;
        real4 kick = b0 + (b1 * 30 + b2 * 20 + b3 * 15 + b4 * 12 + b5 * 10) / 60;
        add_exactly(&body->position, &body->position_rest, (body->velocity + (body->velocity_rest + bend * step)) * step);
        add_exactly(&body->velocity, &body->velocity_rest, kick * step);
        body->terms[3] = b3 + 4 * b4 + 10 * b5, body->terms[4] = b4 + 5 * b5, body->terms[5] = b5;

        // Pairs do not show how a tight binary shakes its neighbours, but the prediction's error does. That may also be
        // rounding, which no step cures, so it shortens the step only so far.
        real4 miss = force.acceleration - predicted_acceleration;
        real error = sqrt(dot(miss, miss)) - 1000 * ROUNDING * force.size;
        real allowed = TOLERANCE * (angle * angle * angle) * (angle * angle * angle) * force.size;
        real by_error = error > allowed ? step / 2 : error * 64 > allowed ? step : step * 2;
        body->longest_step = min(clamp(by_error, by_pairs / 16, by_pairs), step * 2);
        body->span = step;
    }
    body->terms[0] = force.acceleration, body->terms[1] = force.jerk, body->terms[2] = half_snap;
    body->potential = force.potential;
    body->time = body->due;
    schedule(body, tick);
}

// An error that is made deep in a pair's well is a far greater share of its orbit's energy, so steps there turn less.
real angle_near(Prediction body, Prediction partner, real angle)
{
    real4 apart = separation(body, partner), velocity = partner.velocity - body.velocity;
    real distance = sqrt(dot(apart, apart));
    real over_axis = fabs(2 - distance * dot(velocity, velocity) / (body.mass + partner.mass));
    float shallowness = 2 * max(over_axis, distance); // an orbit counts as no wider than the system
    return shallowness < 1 ? angle * native_powr(max(shallowness, 1e-12f), 1.0f / 6) : angle;
}

// Points collide if they are about to pass within COLLISION of the system's size, or of their orbit's if that is less.
bool collide(Prediction body, Prediction partner, bool is_step_too_short)
{
    const real near = 1e-5f;
    real4 apart = separation(body, partner), velocity = partner.velocity - body.velocity;
    real square = dot(apart, apart), mass = body.mass + partner.mass;
    if (square > near * near)
        return false;
    // They are at one point, within the rounding of their positions in float64.
    if (square <= LEAST_SQUARE + 1e-30f * dot(body.position, body.position) || is_step_too_short)
        return true;
    real distance = sqrt(square), twice_energy = dot(velocity, velocity) - 2 * mass / distance;
    // An orbit's size is its semi-major axis. Single precision could not follow a fast pair down to a hyperbola's.
    real binding = DOUBLE ? fabs(twice_energy) : -twice_energy;
    real size = binding > mass ? mass / binding : 1, reach = (real)COLLISION * size;
    real4 spin = cross(apart, velocity) / reach;
    // With less angular momentum than an orbit whose pericentre is `reach`, it comes nearer than that.
    return distance < near * size && dot(apart, velocity) < 0 && dot(spin, spin) < twice_energy + 2 * mass / reach;
}

// Each trail is a ring of TRAIL_POINTS places, with their times as shares of the frame. It gets one wherever it turns.
void extend_trail(global Body *body, global float4 *trails, global uint *trail_counts)
{
    real4 velocity = body->velocity, heading = body->heading;
    const real cosine = 0.999f;
    if (body->trail == NONE || body->time == 0 || body->time == FRAME_TICKS) // the host adds the frame's ends
        return;
    if (dot(velocity, heading) > cosine * sqrt(dot(velocity, velocity) * dot(heading, heading)))
        return;
    float4 point = convert_float4(body->position);
    point.w = (float)body->time / (float)FRAME_TICKS;
    trails[body->trail * TRAIL_POINTS + trail_counts[body->trail]++ % TRAIL_POINTS] = point;
    body->heading = velocity;
}

// What the host reads after each launch.
typedef struct {
    long reached; // the sources' history is complete up to this time
    uint steps, sums, collisions;
    uint worst_error; // of a massless body's energy: the bits of a float, which are in the same order
    uint unfinished;  // how often a massless body has used up its share of a launch
    uint padding;
} Progress;
