// A local expansion: the pull of distant sources on a group of targets, as a Taylor series to third order about the
// group's middle. A source is then worked out once, not once for each target. Offsets are in units of the group's
// radius, so that no power of a distance can overflow.

#include "rsqrt.cl"

// Where each three terms begin. The letters are the derivatives of the potential that the first of the three holds;
// the others follow by x → y → z.
enum {
    X = 0, XX = 3, XY = 6, XXX = 9, XXY = 12, XXZ = 15, XYZ = 18,
    XXXX = 19, XXXY = 22, XXXZ = 25, XXYY = 28, XXYZ = 31, TERMS = 34
};

typedef struct {
    real3 middle;
    real radius;
    real terms[TERMS];
} Expansion;

void begin_expansion(Expansion *far, real3 low, real3 high)
{
    far->middle = (low + high) / 2;
    far->radius = max(length(high - far->middle), (real)1e-18f);
    #pragma unroll
    for (int term = 0; term < TERMS; term++)
        far->terms[term] = 0;
}

// These two copy field by field. Given a whole struct, NVIDIA's compiler moves it from registers to memory.
void store_expansion(const Expansion *far, global Expansion *stored)
{
    stored->middle = far->middle;
    stored->radius = far->radius;
    #pragma unroll
    for (int term = 0; term < TERMS; term++)
        stored->terms[term] = far->terms[term];
}

void load_expansion(Expansion *far, global const Expansion *stored)
{
    far->middle = stored->middle;
    far->radius = stored->radius;
    #pragma unroll
    for (int term = 0; term < TERMS; term++)
        far->terms[term] = stored->terms[term];
}

real softened_square(real3 d, real softening_squared)
{
    return d.x * d.x + (d.y * d.y + (d.z * d.z + softening_squared));
}

// Returns whether the series converges for the source, and the first term that it leaves out is small.
bool can_expand(const Expansion *far, real4 source, real max_ratio, real max_error, real softening_squared)
{
    real inverse = RSQRT(softened_square(source.xyz - far->middle, softening_squared));
    real ratio = far->radius * inverse, root = inverse * ratio * ratio;
    return (ratio < max_ratio) & (source.w * root * root < max_error);
}

void add_three(real *terms, real3 values)
{
    terms[0] += values.x;
    terms[1] += values.y;
    terms[2] += values.z;
}

real3 three(const real *terms)
{
    return (real3)(terms[0], terms[1], terms[2]);
}

void add_source(Expansion *far, real4 source, real softening_squared)
{
    real3 d = source.xyz - far->middle;
    real inverse = RSQRT(softened_square(d, softening_squared)), ratio = far->radius * inverse;
    real zeroth = source.w * inverse * inverse, first = zeroth * ratio, second = first * ratio, third = second * ratio;
    real3 n = d * inverse, squares = n * n;
    add_three(far->terms + X, zeroth * n);

    real3 tide = 3 * first * n;
    add_three(far->terms + XX, tide * n - first);
    add_three(far->terms + XY, tide * n.yzx);

    real3 bend = second * n, shape = 7.5f * squares - 1.5f;
    add_three(far->terms + XXX, bend * (shape - 3));
    add_three(far->terms + XXY, bend.yzx * shape);
    add_three(far->terms + XXZ, bend.zxy * shape);
    far->terms[XYZ] += bend.x * n.y * n.z;

    real3 pairs = third * n * n.yzx, even = 17.5f * squares - 2.5f, odd = even - 5;
    add_three(far->terms + XXXX, third * ((even - 12.5f) * squares + 1.5f));
    add_three(far->terms + XXXY, pairs * odd);
    add_three(far->terms + XXXZ, pairs.zxy * odd);
    add_three(far->terms + XXYY, third * (even * squares.yzx + (0.5f - 2.5f * squares)));
    add_three(far->terms + XXYZ, pairs.yzx * even);
}

// Returns the acceleration at a position. Each formula is that of its x component; the others follow by x → y → z.
real3 evaluate_expansion(const Expansion *far, real3 position)
{
    const real *terms = far->terms;
    real3 x = (position - far->middle) * (1 / far->radius), y = x.yzx, z = x.zxy;
    real3 xy = three(terms + XY), xxy = three(terms + XXY), xxz = three(terms + XXZ);
    real3 first = three(terms + XX) * x + xy * y + xy.zxy * z;
    real3 second = three(terms + XXX) * (x * x) + xxz.yzx * (y * y) + xxy.zxy * (z * z)
                   + 2 * (xxy * (x * y) + xxz * (x * z)) + 15 * terms[XYZ] * (y * z);
    real3 xxxy = three(terms + XXXY), xxxz = three(terms + XXXZ);
    real3 xxyy = three(terms + XXYY), xxyz = three(terms + XXYZ);
    real3 third = x * x * (three(terms + XXXX) * x + 3 * (xxxy * y + xxxz * z))
                  + y * y * (xxxz.yzx * y + 3 * (xxyy * x + xxyz.yzx * z))
                  + z * z * (xxxy.zxy * z + 3 * (xxyy.zxy * x + xxyz.zxy * y)) + xxyz * (6 * x.x * x.y * x.z);
    return three(terms + X) + (first + (second + third));
}
