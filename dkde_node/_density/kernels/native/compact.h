/* Compact kernels, which docs/compact-kernels.md describes.
 *
 * rounding.c decides which digits a mixture can do without. packing.c spells any mixture without
 * loss, and needs few bits for a rounded one.
 */
#ifndef DKDE_COMPACT_H
#define DKDE_COMPACT_H

#include "loops.h"

#define MOST_COLUMNS 16
#define LEAST_PRECISION 6 /* bits of a factor's largest entry */
#define MOST_PRECISION 21
#define WEIGHT_BITS 4           /* a weight has this many more, after its leading 1 */
#define LARGEST_MULTIPLE 0x1p50 /* of a step: sums and differences of two stay exact */
#define LIGHTEST 1e-200
#define HEAVIEST 1e40
#define MALFORMED (-2)

/* Kernels in which each covariance is replaced by its lower triangular factor. */
typedef Kernels Factored;

typedef struct {
    unsigned char *bytes;
    ptrdiff_t count;
} Bytes;

/* `sizes` holds each mixture's number of kernels, in two little-endian bytes. Both return
 * OUT_OF_MEMORY or MALFORMED, or else how many bytes or kernels they wrote. Unless `ends` is empty,
 * it gets the byte at which each mixture ends, as a uint32. */
ptrdiff_t pack_mixtures(Kernels kernels, Bytes sizes, double floor, Bytes out, Bytes ends);
ptrdiff_t unpack_mixtures(Bytes packed, Bytes sizes, const double *reach, Kernels out, Bytes ends);

/* Fill `out` with the mixture, rounded if that does no harm. Returns its precision, or
 * OUT_OF_MEMORY. */
int round_mixture(Factored exact, double floor, Factored out);

void factorise(const double *covariance, ptrdiff_t columns, double *factor);

/* Entry (r, c) of factor · factorᵀ, for c ≤ r. */
static inline double product_entry(const double *factor, ptrdiff_t d, ptrdiff_t r, ptrdiff_t c) {
    double sum = 0;
    for (ptrdiff_t j = 0; j <= c; j++) sum += factor[r * d + j] * factor[c * d + j];
    return sum;
}

static inline double largest_in(const double *values, ptrdiff_t count) {
    double largest = 0;
    for (ptrdiff_t j = 0; j < count; j++) largest = greater(fabs(values[j]), largest);
    return largest;
}

/* As frexp's, for a normal number: 2^(e−1) ≤ |value| < 2^e. */
static inline int exponent_of(double value) { return (int)(bits_of(value) >> 52 & 0x7FF) - 1022; }

/* For exponents from −1022 to 1023. */
static inline double power_of_two(int exponent) {
    return from_bits((uint64_t)(exponent + 1023) << 52);
}

/* The nearest whole number, for |value| < 2⁵¹. Unlike rint, it is never a call. */
static inline double nearest(double value) { return value + 0x1.8p52 - 0x1.8p52; }

/* Whether a row of a factor has a size at which its steps can be counted. */
static inline bool has_steps(double largest) { return 0x1p-600 <= largest && largest < 0x1p600; }

#endif
