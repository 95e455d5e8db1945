/* The log density of a mixture, LANES kernels at a time, so that one point is as cheap as many.
 *
 * A block of the table holds, for each of its kernels: the log of its height, its mean, and by rows
 * the lower triangle of the matrix that whitens an offset from that mean.
 */
#include "loops.h"

#define NEGLIGIBLE (-100.0) /* a term this far below the largest, in logs, changes no bit */

/* exp(x) for NEGLIGIBLE <= x <= 0, within 1e-15 or so. Unlike the C library's, it vectorises. */
static inline double exp_of_negative(double x) {
    const double rounder = 0x1.8p52; /* adding it leaves the nearest integer in the low bits */
    double rounded = x * 1.4426950408889634 + rounder, twos = rounded - rounder;
    double r = x - twos * 0.6931471805599453, r2 = r * r, r4 = r2 * r2;
    double low = 1 + r + r2 * (1. / 2 + r * (1. / 6));
    double middle = 1. / 24 + r * (1. / 120) + r2 * (1. / 720 + r * (1. / 5040));
    double high = 1. / 40320 + r * (1. / 362880) + r2 * (1. / 3628800 + r * (1. / 39916800));
    double series = low + r4 * (middle + r4 * (high + r4 * (1. / 479001600)));
    return series * from_bits(((uint64_t)bits_of(rounded) + 1023) << 52);
}

/* Each kernel's log density at the point. Returns the largest. */
VECTORISED static double log_terms(const double *table, ptrdiff_t blocks, const double *point,
                                   ptrdiff_t columns, double *restrict terms) {
    double largest[LANES];
    for (int k = 0; k < LANES; k++) largest[k] = -INFINITY;
    for (ptrdiff_t block = 0; block < blocks; block++, terms += LANES) {
        const double *heights = table, *means = table + LANES;
        double squared[LANES] = {0};
        table = means + columns * LANES;
        for (ptrdiff_t r = 0; r < columns; r++) {
            double white[LANES] = {0};
            for (ptrdiff_t c = 0; c <= r; c++, table += LANES)
                for (int k = 0; k < LANES; k++)
                    white[k] += table[k] * (point[c] - means[c * LANES + k]);
            for (int k = 0; k < LANES; k++) squared[k] += white[k] * white[k];
        }
        for (int k = 0; k < LANES; k++) {
            terms[k] = heights[k] - squared[k] / 2;
            largest[k] = greater(terms[k], largest[k]);
        }
    }
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int k = 0; k < half; k++) largest[k] = greater(largest[k + half], largest[k]);
    return largest[0];
}

VECTORISED static double sum_of_exps(const double *terms, ptrdiff_t blocks, double largest) {
    double sums[LANES] = {0};
    for (ptrdiff_t block = 0; block < blocks; block++, terms += LANES) {
        for (int k = 0; k < LANES; k++) {
            double x = terms[k] - largest; /* NaN where an offset overflowed: negligible too */
            sums[k] += exp_of_negative(greater(x, NEGLIGIBLE));
        }
    }
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int k = 0; k < half; k++) sums[k] += sums[k + half];
    return sums[0];
}

ptrdiff_t log_density(const double *table, ptrdiff_t blocks, Rows points, double *out) {
    double *terms = malloc((blocks * LANES + 1) * sizeof *terms);
    if (!terms) return OUT_OF_MEMORY;
    for (ptrdiff_t i = 0; i < points.count; i++) {
        const double *point = points.values + i * points.columns;
        double largest = log_terms(table, blocks, point, points.columns, terms);
        out[i] = largest + log(sum_of_exps(terms, blocks, largest));
    }
    free(terms);
    return points.count;
}
