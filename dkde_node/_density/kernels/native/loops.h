/* The hot loops. They know nothing of Python, and numpy_loops.py has a twin of each.
 *
 * Arrays are C-ordered doubles. No index is ever computed from one of those, so NaN and
 * infinity give meaningless numbers but never a stray access or an endless loop.
 */
#ifndef DKDE_LOOPS_H
#define DKDE_LOOPS_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* A VECTORISED function is compiled for AVX-512, AVX2 and any x86-64, and the loader picks one.
 * That takes glibc's indirect functions; elsewhere there is one version, for the baseline. */
#ifndef VECTORISED
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#elif defined(__x86_64__) && defined(__GLIBC__) && (__GNUC__ >= 6 || __clang_major__ >= 15)
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif
#endif

#define INDEX_BITS 24 /* merging.c packs a kernel's index beside a cost */
#define MOST_KERNELS ((1 << INDEX_BITS) - 1)
#define LANES 32 /* kernels in one block of an evaluation table */
#define OUT_OF_MEMORY (-1)
#define AS_IT_IS 0 /* the limit of a series that is only to be copied */

typedef struct {
    ptrdiff_t count, columns;
    double *weights;     /* (count) */
    double *means;       /* (count, columns) */
    double *covariances; /* (count, columns, columns) */
} Kernels;

typedef struct {
    ptrdiff_t count, columns;
    double *values;  /* (count, columns) */
    double *weights; /* (count), or NULL where each row weighs 1 */
} Rows;

/* Series s has the kernels from offsets[s] up to offsets[s + 1]. module.c checks the offsets. */
typedef struct {
    ptrdiff_t count;
    int64_t *offsets; /* (count + 1) */
    Kernels kernels;
} Series;

/* What kernels are placed for: a merge cost, or the balanced one for means that are logarithms. */
typedef enum { CLOSEST, BALANCED, BALANCED_LOGS } Measure;

/* Each returns OUT_OF_MEMORY, or else the number of results that it wrote. */
ptrdiff_t fuse_copies(Kernels kernels);
ptrdiff_t place(Rows centres, Measure measure, double *positions);
ptrdiff_t merge_cheapest(Kernels kernels, const double *positions, ptrdiff_t limit, bool weighted);
ptrdiff_t reduce_series(Series series, const int64_t *limits, const double *emphasis,
                        Measure measure, Series out);
ptrdiff_t split_rows(Rows rows, Kernels out);
ptrdiff_t log_density(const double *table, ptrdiff_t blocks, Rows points, double *out);

static inline ptrdiff_t size_of(Series series, ptrdiff_t s) {
    return series.offsets[s + 1] - series.offsets[s];
}

static inline double weight_of(Rows rows, ptrdiff_t i) {
    return rows.weights ? rows.weights[i] : 1;
}

/* Each is one instruction, unlike fmin and fmax, and gives b where a is NaN. */
static inline double lesser(double a, double b) { return a < b ? a : b; }
static inline double greater(double a, double b) { return a > b ? a : b; }

static inline int64_t bits_of(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline void move_kernel(Kernels kernels, ptrdiff_t from, ptrdiff_t to) {
    ptrdiff_t d = kernels.columns;
    if (from == to) return;
    kernels.weights[to] = kernels.weights[from];
    memcpy(kernels.means + to * d, kernels.means + from * d, d * sizeof(double));
    memcpy(kernels.covariances + to * d * d, kernels.covariances + from * d * d,
           d * d * sizeof(double));
}

#endif
