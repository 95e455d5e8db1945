/* A column's robust scale, and the positions that it gives. placing.c explains them. */
#ifndef DKDE_SCALE_H
#define DKDE_SCALE_H

#include "loops.h"

/* In spreads. */
#define KNEE 3.0       /* nearer positions are about linear, farther ones logarithmic */
#define FARTHEST 1e150 /* its square is still finite */
#define SMALLEST 1e-6  /* smaller values are as good as 0 */

typedef struct {
    double centre, spread;
    bool positive; /* as latencies and sizes are: its lower quartile is not below 0 */
} Scale;

typedef struct {
    double value, weight;
    ptrdiff_t index;
} Entry;

/* Sort by value, keeping the order of equal ones. Returns whichever array ends up sorted. */
Entry *sorted(Entry *from, Entry *to, ptrdiff_t count);

/* The scale of `count` entries, in an array with room for as many again. */
Scale scale_of(Entry *entries, ptrdiff_t count);

/* The distance that rank adds from one end of a column to the other. One column has kernels to
 * spare for its quantiles; several need them for the density. */
static inline double rank_span(ptrdiff_t columns) { return columns == 1 ? 5.0 : 1.0; }

/* How much farther out the knee lies. Two columns have kernels enough to follow a long tail, which
 * is where their density errs most. */
static inline double knee_factor(ptrdiff_t columns) { return columns == 2 ? 7.0 : 1.0; }

static inline double standardised(Scale scale, double value) {
    return greater(lesser((value - scale.centre) / scale.spread, FARTHEST), -FARTHEST);
}

/* KNEE · asinh(position / KNEE). Only the absolute error matters, so the quick form will do. */
static inline double compressed(double position) {
    double x = fabs(position) * (1 / KNEE);
    return copysign(KNEE * log(x + sqrt(x * x + 1)), position);
}

/* What a lone column adds for its quantiles. The log odds of rank stretch a tail that ends at a
 * bound, and the log of the value keeps small values apart, as errors are judged in percent. */
static inline double quantile_offset(Scale scale, double value, double below, double above) {
    double size = lesser(greater(value, 0) / scale.spread, FARTHEST);
    return 1.5 * log(below / above) + (scale.positive ? log(size + SMALLEST) : 0);
}

#endif
