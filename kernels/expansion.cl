// A local expansion: the pull of distant sources on a group of targets, as a Taylor series to second order about the
// group's middle. A source is then worked out once, not once for each target. Offsets are in units of the group's
// radius, so that no power of a distance can overflow.

#include "rsqrt.cl"

// Where each three terms begin. The letters are the derivatives of the potential that the first of the three holds;
// the others follow by x → y → z.
enum { X = 0, XX = 3, XY = 6, XXX = 9, XXY = 12, XXZ = 15, XYZ = 18, TERMS = 19 };

typedef struct {
    real3 middle;
    real radius;
    real max_ratio, max_error;  // that a source may have: radius / distance, and the size of the next term
    real terms[TERMS];
} Expansion;

// The errors of sources that lie together add up, so each gets a small share of what a node may err by.
Expansion expansion_about(real3 low, real3 high, real tolerance, real error)
{
    real3 middle = (low + high) / 2;
    real radius = max(length(high - middle), (real)1e-18f), max_ratio = min(3.75f * sqrt(sqrt(tolerance)), (real)0.5f);
    Expansion empty = {middle, radius, max_ratio, error / 12, {0}};
    return empty;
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

// Adds the source if it is offered and far enough away, and says whether it did. It has no branch.
bool absorb(Expansion *far, real4 source, bool is_offered, real softening_squared)
{
    real3 d = source.xyz - far->middle;
    real inverse = RSQRT(d.x * d.x + (d.y * d.y + (d.z * d.z + softening_squared)));
    real pull = source.w * inverse * inverse, ratio = far->radius * inverse;
    bool is_far = is_offered & (ratio < far->max_ratio) & (pull * ratio * ratio * ratio < far->max_error);
    real zeroth = is_far ? pull : 0, first = zeroth * ratio, second = first * ratio;
    real3 n = d * inverse, tide = 3 * first * n, bend = second * n, shape = 7.5f * n * n - 1.5f;
    add_three(far->terms + X, zeroth * n);
    add_three(far->terms + XX, tide * n - first);
    add_three(far->terms + XY, tide * n.yzx);
    add_three(far->terms + XXX, bend * (shape - 3));
    add_three(far->terms + XXY, bend.yzx * shape);
    add_three(far->terms + XXZ, bend.zxy * shape);
    far->terms[XYZ] += bend.x * n.y * n.z;
    return is_far;
}

real3 evaluate_expansion(const Expansion *far, real3 position)
{
    const real *terms = far->terms;
    real3 v = (position - far->middle) / far->radius, xy = three(terms + XY);
    real3 xxy = three(terms + XXY), xxz = three(terms + XXZ);
    real3 first = three(terms + XX) * v + xy * v.yzx + xy.zxy * v.zxy;
    real3 second = three(terms + XXX) * v * v + 2 * v * (xxy * v.yzx + xxz * v.zxy) + xxz.yzx * v.yzx * v.yzx
                   + xxy.zxy * v.zxy * v.zxy + 15 * terms[XYZ] * v.yzx * v.zxy;
    return three(terms + X) + first + second;
}
