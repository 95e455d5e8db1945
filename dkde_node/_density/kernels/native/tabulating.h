/* Quantiles and drift of many series at once. The twin is in queries/figures.py. */
#ifndef DKDE_TABULATING_H
#define DKDE_TABULATING_H

#include "loops.h"

#define NORMAL_STEPS 4000

/* One column of some of a stream's series. */
typedef struct {
    ptrdiff_t count;
    const double *weights, *means, *variances; /* of all the stream's kernels */
    const int64_t *spans; /* (count, 2): where a series' kernels start and stop; never empty */
    const double *facts;  /* (count, 3): its least and most values, and its effective size */
    double *quantiles;    /* (count, levels), to be filled */
} ColumnOfSeries;

typedef struct {
    ptrdiff_t level_count;
    const double *levels;
    const double *normal; /* (NORMAL_STEPS + 1): Φ from -6 to 6 */
    bool logarithmic;
} Reading;

/* Fills both sides' quantiles. The first `pairs` series of the two sides are compared. */
ptrdiff_t read_tables(ColumnOfSeries first, ColumnOfSeries second, Reading reading, ptrdiff_t pairs,
                      double *distances);

#endif
