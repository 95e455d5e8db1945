/* Reduce every series of a stream in one call, each as reduction.py reduces a set of kernels. */
#include "loops.h"

/* Copy `count` kernels, from the `start`th of one set to the front of another. */
static void copy_kernels(Kernels from, ptrdiff_t start, ptrdiff_t count, Kernels to) {
    ptrdiff_t d = from.columns;
    memcpy(to.weights, from.weights + start, count * sizeof(double));
    memcpy(to.means, from.means + start * d, count * d * sizeof(double));
    memcpy(to.covariances, from.covariances + start * d * d, count * d * d * sizeof(double));
}

static ptrdiff_t reduce_one(Kernels work, double *positions, ptrdiff_t limit,
                            const double *emphasis, Measure measure) {
    work.count = fuse_copies(work);
    if (work.count <= limit) return work.count; /* or OUT_OF_MEMORY */
    Rows centres = {work.count, work.columns, work.means, work.weights};
    if (place(centres, measure, positions) == OUT_OF_MEMORY) return OUT_OF_MEMORY;
    for (ptrdiff_t c = 0; emphasis && c < work.columns; c++)
        for (ptrdiff_t i = 0; i < work.count; i++) positions[c * work.count + i] *= emphasis[c];
    return merge_cheapest(work, positions, limit, measure != CLOSEST);
}

ptrdiff_t reduce_series(Series series, const int64_t *limits, const double *emphasis,
                        Measure measure, Series out) {
    ptrdiff_t d = series.kernels.columns, largest = 1, written = 0;
    for (ptrdiff_t s = 0; s < series.count; s++)
        if (size_of(series, s) > largest) largest = size_of(series, s);
    double *block = malloc(largest * (1 + 2 * d + d * d) * sizeof *block);
    if (!block) return OUT_OF_MEMORY;
    double *positions = block + largest * (1 + d + d * d);
    Kernels work = {0, d, block, block + largest, block + largest * (1 + d)};

    out.offsets[0] = 0;
    for (ptrdiff_t s = 0; s < series.count; s++) {
        ptrdiff_t count = size_of(series, s);
        Kernels next = {0, d, out.kernels.weights + written, out.kernels.means + written * d,
                        out.kernels.covariances + written * d * d};
        if (limits[s] == AS_IT_IS) {
            copy_kernels(series.kernels, series.offsets[s], count, next);
        } else {
            copy_kernels(series.kernels, series.offsets[s], work.count = count, work);
            count = reduce_one(work, positions, limits[s], emphasis ? emphasis + s * d : NULL,
                               measure);
            if (count == OUT_OF_MEMORY) {
                written = OUT_OF_MEMORY;
                break;
            }
            copy_kernels(work, 0, count, next);
        }
        out.offsets[s + 1] = written += count;
    }
    free(block);
    return written;
}
