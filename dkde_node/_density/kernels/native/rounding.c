/* Round a mixture's numbers, and let a few kernels make up for it.
 *
 * Each kernel is rounded in steps of its own width, so no unit, outlier or gap matters. All moments
 * are linear in the weights, so one small change to as many weights restores them. Where the
 * moments are too many for that, the weights restore the mean and one kernel the covariance. If a
 * change would not be small, finer steps are tried, and at last the mixture stays as it is.
 */
#include "compact.h"

#define FEW_KERNELS 16       /* are never rounded */
#define FEW_ROWS 64          /* nor are these, if none has merged */
#define FINE_PRECISION 14
#define FEW_COLUMNS 4
#define KERNELS_PER_MOMENT 3 /* the least that leave a choice of weights to change */
#define MOST_LINEAR 45       /* moments that weights alone restore: those of 8 columns */
#define DOMINANT (1.0 / 16)  /* of the weight, or four times that of a variance: it stays exact */
#define HARMLESS (1.0 / 32)  /* a relative change of a weight */
#define MOST_MOMENTS ((MOST_COLUMNS + 1) * (MOST_COLUMNS + 2) / 2)

typedef enum { EXACT, ROUNDED, ABSORBING } Role; /* one that may absorb is rounded too */

/* The units in which moments are of about size 1. */
typedef struct {
    double weight, centre[MOST_COLUMNS], inverse_spread[MOST_COLUMNS];
} Frame;

typedef struct {
    Factored exact, out;
    Role *roles;
    Frame frame;               /* of the kernels that are not EXACT */
    ptrdiff_t moments, linear; /* how many there are, and how many of them the weights restore */
    ptrdiff_t host;            /* the kernel that restores the others, or -1 */
    double floor, lightest, lows[MOST_COLUMNS], highs[MOST_COLUMNS];
    double target[MOST_MOMENTS];
    double *rows, *loadings; /* (count, linear) each */
} Job;

/* A Cholesky factor that allows singular matrices: a vanishing pivot leaves its column zero. */
void factorise(const double *covariance, ptrdiff_t d, double *factor) {
    for (ptrdiff_t r = 0; r < d; r++) {
        double *row = factor + r * d;
        for (ptrdiff_t c = 0; c <= r; c++) {
            const double *above = factor + c * d;
            double rest = covariance[r * d + c];
            for (ptrdiff_t j = 0; j < c; j++) rest -= row[j] * above[j];
            if (c < r)
                row[c] = above[c] > 0 ? rest / above[c] : 0;
            else
                row[c] = rest > greater(1e-12 * covariance[r * d + r], 0) ? sqrt(rest) : 0;
        }
        for (ptrdiff_t c = r + 1; c < d; c++) row[c] = 0;
    }
}

static const double *factor_of(Factored kernels, ptrdiff_t i) {
    return kernels.covariances + i * kernels.columns * kernels.columns;
}

static bool is_row(Factored kernels, ptrdiff_t i) {
    return largest_in(factor_of(kernels, i), kernels.columns * kernels.columns) == 0;
}

static Frame frame_of(Factored kernels, const Role *roles) {
    ptrdiff_t d = kernels.columns, first = 0;
    Frame frame = {0};
    while (first < kernels.count - 1 && roles[first] == EXACT) first++;
    for (ptrdiff_t i = 0; i < kernels.count; i++)
        frame.weight += roles[i] == EXACT ? 0 : kernels.weights[i];
    double unit = 1 / frame.weight;
    for (ptrdiff_t c = 0; c < d; c++) {
        double origin = kernels.means[first * d + c], shift = 0, variance = 0;
        for (ptrdiff_t i = 0; i < kernels.count; i++)
            if (roles[i] != EXACT)
                shift += kernels.weights[i] * unit * (kernels.means[i * d + c] - origin);
        frame.centre[c] = origin + shift;
        for (ptrdiff_t i = 0; i < kernels.count; i++) {
            if (roles[i] == EXACT) continue;
            double offset = kernels.means[i * d + c] - frame.centre[c];
            double own = product_entry(factor_of(kernels, i), d, c, c);
            variance += kernels.weights[i] * unit * (offset * offset + own);
        }
        frame.inverse_spread[c] = variance > 0 ? 1 / sqrt(variance) : 0;
    }
    return frame;
}

/* What kernel i adds to the weight, to each mean, and to each second moment. */
static inline void moments_of(Factored kernels, ptrdiff_t i, const Frame *frame, double *out) {
    ptrdiff_t d = kernels.columns, next = 1 + d;
    const double *scale = frame->inverse_spread;
    double share = out[0] = kernels.weights[i] / frame->weight, z[MOST_COLUMNS];
    for (ptrdiff_t r = 0; r < d; r++) {
        z[r] = (kernels.means[i * d + r] - frame->centre[r]) * scale[r];
        out[1 + r] = share * z[r];
        for (ptrdiff_t c = 0; c <= r; c++) {
            double own = product_entry(factor_of(kernels, i), d, r, c) * scale[r] * scale[c];
            out[next++] = share * (z[r] * z[c] + own);
        }
    }
}

static void subtract_moments(const Job *job, Factored kernels, const double *from, double *out) {
    double own[MOST_MOMENTS];
    memcpy(out, from, job->moments * sizeof *out);
    for (ptrdiff_t i = 0; i < kernels.count; i++) {
        if (job->roles[i] == EXACT) continue;
        moments_of(kernels, i, &job->frame, own);
        for (ptrdiff_t j = 0; j < job->moments; j++) out[j] -= own[j];
    }
}

/* The least that a weight may become: it stays on its side of the floor, and of any floor that the
 * whole mixture meets. */
static double least_weight(const Job *job, double weight) {
    return greater(job->lightest, weight >= job->floor ? job->floor : 0);
}

static void assign_roles(Job *job, ptrdiff_t merged) {
    Factored exact = job->exact;
    double own[MOST_MOMENTS], dominant = greater(DOMINANT, 4.0 / exact.count);
    for (ptrdiff_t i = 0; i < exact.count; i++) job->roles[i] = ROUNDED;
    Frame whole = frame_of(exact, job->roles);
    for (ptrdiff_t i = 0; i < exact.count; i++) {
        double weight = exact.weights[i];
        bool row = is_row(exact, i);
        moments_of(exact, i, &whole, own);
        double influence = greater(own[0], largest_in(own, job->moments) / 4);
        if (influence >= dominant || (row && weight == floor(weight)) || weight > HEAVIEST / 2)
            job->roles[i] = EXACT;
        else if (weight * (1 - 2 * HARMLESS) >= least_weight(job, weight) &&
                 (!row || merged < KERNELS_PER_MOMENT * job->linear))
            job->roles[i] = ABSORBING;
    }
}

/* The kernel that is widest in its narrowest direction, for its weight. */
static ptrdiff_t widest(const Job *job) {
    ptrdiff_t d = job->exact.columns, best = -1;
    double most = 0;
    for (ptrdiff_t i = 0; i < job->exact.count; i++) {
        double width = INFINITY;
        for (ptrdiff_t c = 0; c < d; c++)
            if (job->frame.inverse_spread[c] > 0)
                width = lesser(factor_of(job->exact, i)[c * d + c] * job->frame.inverse_spread[c],
                               width);
        double room = job->exact.weights[i] * width * width;
        if (job->roles[i] != EXACT && room > most) most = room, best = i;
    }
    return best;
}

static void round_kernel(const Job *job, ptrdiff_t i, int precision) {
    ptrdiff_t d = job->out.columns;
    double weight = job->out.weights[i], most = (1 << precision) - 1;
    int64_t unit = (int64_t)1 << (52 - precision - WEIGHT_BITS);
    uint64_t rounded = ((uint64_t)bits_of(weight) + unit / 2) & -unit;
    if (from_bits(rounded) < least_weight(job, weight)) rounded += unit;
    job->out.weights[i] = from_bits(rounded);

    for (ptrdiff_t c = 0; c < d; c++) {
        double *row = job->out.covariances + (i * d + c) * d, *mean = job->out.means + i * d + c;
        double largest = largest_in(row, c + 1);
        if (!has_steps(largest)) continue;
        int exponent = exponent_of(largest) - precision;
        double step = power_of_two(exponent), steps = power_of_two(-exponent);
        double place = nearest(*mean * steps) * step;
        if (!(fabs(*mean * steps) < LARGEST_MULTIPLE - 1) || place < job->lows[c] ||
            place > job->highs[c])
            continue;
        *mean = place;
        for (ptrdiff_t j = 0; j <= c; j++)
            row[j] = greater(lesser(nearest(row[j] * steps), most), -most) * step;
    }
}

static inline double dot(const double *a, const double *b, ptrdiff_t count) {
    double sum = 0;
    for (ptrdiff_t j = 0; j < count; j++) sum += a[j] * b[j];
    return sum;
}

/* Gram-Schmidt with pivoting, which picks the kernels whose weights need to change least. Gives
 * each one's relative change, and returns how many they are. */
static ptrdiff_t solve(const Job *job, double *missing, ptrdiff_t *pivots, double *changes) {
    ptrdiff_t count = job->out.count, n = job->linear, used = 0;
    double own[MOST_MOMENTS];
    for (ptrdiff_t i = 0; i < count; i++) {
        bool absorbs = job->roles[i] == ABSORBING;
        if (absorbs) moments_of(job->out, i, &job->frame, own);
        for (ptrdiff_t j = 0; j < n; j++) job->rows[i * n + j] = absorbs ? own[j] : 0;
    }
    for (; used < n && largest_in(missing, n) > 1e-14; used++) {
        double longest = 1e-30;
        ptrdiff_t pivot = -1;
        for (ptrdiff_t i = 0; i < count; i++) {
            double length = dot(job->rows + i * n, job->rows + i * n, n);
            if (length > longest) longest = length, pivot = i;
        }
        if (pivot < 0) break;
        for (ptrdiff_t j = 0; j < n; j++) own[j] = job->rows[pivot * n + j] / sqrt(longest);
        for (ptrdiff_t i = 0; i < count; i++) {
            double loading = job->loadings[i * n + used] = dot(job->rows + i * n, own, n);
            for (ptrdiff_t j = 0; j < n; j++) job->rows[i * n + j] -= loading * own[j];
        }
        pivots[used] = pivot;
        changes[used] = dot(missing, own, n);
        for (ptrdiff_t j = 0; j < n; j++) missing[j] -= changes[used] * own[j];
    }
    for (ptrdiff_t p = used - 1; p >= 0; p--) {
        for (ptrdiff_t q = p + 1; q < used; q++)
            changes[p] -= changes[q] * job->loadings[pivots[q] * n + p];
        changes[p] /= job->loadings[pivots[p] * n + p];
    }
    return used;
}

static bool restore_by_weights(const Job *job, double *missing) {
    ptrdiff_t pivots[MOST_LINEAR];
    double changes[MOST_LINEAR], *weights = job->out.weights, lacking = 0;
    ptrdiff_t used = solve(job, missing, pivots, changes);
    /* In whole grains, whose sums are exact: a count of rows stays a whole number. */
    double grain = ldexp(1, exponent_of(job->frame.weight) - 46);
    for (ptrdiff_t p = 0; p < used; p++) {
        if (!(fabs(changes[p]) <= HARMLESS)) return false;
        weights[pivots[p]] += grain * nearest(weights[pivots[p]] * changes[p] / grain);
    }
    if (!used) return true;
    for (ptrdiff_t i = 0; i < job->out.count; i++) lacking += job->exact.weights[i] - weights[i];
    weights[pivots[0]] += lacking;
    for (ptrdiff_t p = 0; p < used; p++)
        if (!(fabs(weights[pivots[p]] / job->exact.weights[pivots[p]] - 1) <= 2 * HARMLESS))
            return false;
    return true;
}

static bool restore_by_host(const Job *job, const double *missing) {
    ptrdiff_t d = job->out.columns, next = 1 + d;
    double covariance[MOST_COLUMNS * MOST_COLUMNS];
    double *factor = job->out.covariances + job->host * d * d;
    const double *scale = job->frame.inverse_spread, *before = factor_of(job->exact, job->host);
    double share = job->out.weights[job->host] / job->frame.weight;
    for (ptrdiff_t r = 0; r < d; r++) {
        for (ptrdiff_t c = 0; c <= r; c++, next++) {
            double change = scale[r] && scale[c] ? missing[next] / share / scale[r] / scale[c] : 0;
            covariance[r * d + c] = covariance[c * d + r] = product_entry(before, d, r, c) + change;
        }
    }
    factorise(covariance, d, factor);
    for (ptrdiff_t c = 0; c < d; c++)
        if (!(fabs(factor[c * d + c] - before[c * d + c]) <= before[c * d + c] / 16)) return false;
    return true;
}

static void copy(Factored from, Factored to) {
    size_t size = from.count * sizeof(double), d = from.columns;
    memcpy(to.weights, from.weights, size);
    memcpy(to.means, from.means, size * d);
    memcpy(to.covariances, from.covariances, size * d * d);
}

static bool try_precision(const Job *job, int precision) {
    double missing[MOST_MOMENTS];
    for (ptrdiff_t i = 0; i < job->out.count; i++)
        if (job->roles[i] != EXACT && i != job->host) round_kernel(job, i, precision);
    subtract_moments(job, job->out, job->target, missing);
    if (!restore_by_weights(job, missing)) return false;
    subtract_moments(job, job->out, job->target, missing);
    if (job->host >= 0) {
        if (!restore_by_host(job, missing)) return false;
        subtract_moments(job, job->out, job->target, missing);
    }
    for (ptrdiff_t j = 0; j < job->moments; j++)
        if (!(fabs(missing[j]) <= (j <= job->out.columns ? 5e-13 : 5e-11))) return false;
    return true;
}

static int least_harmless_precision(Job *job, ptrdiff_t merged) {
    Factored exact = job->exact;
    ptrdiff_t d = exact.columns;
    job->lightest = INFINITY;
    for (ptrdiff_t c = 0; c < d; c++) job->lows[c] = job->highs[c] = exact.means[c];
    for (ptrdiff_t i = 0; i < exact.count; i++) {
        job->lightest = lesser(exact.weights[i], job->lightest);
        for (ptrdiff_t c = 0; c < d; c++) {
            job->lows[c] = lesser(exact.means[i * d + c], job->lows[c]);
            job->highs[c] = greater(exact.means[i * d + c], job->highs[c]);
        }
    }
    assign_roles(job, merged);
    job->frame = frame_of(exact, job->roles);
    if (!(job->frame.weight > 0)) return LEAST_PRECISION;
    bool has_host = job->linear < job->moments && (job->host = widest(job)) >= 0;
    if (has_host) job->roles[job->host] = ROUNDED;
    bool can_restore = has_host || job->linear == job->moments;
    double zeros[MOST_MOMENTS] = {0}, negated[MOST_MOMENTS];
    subtract_moments(job, exact, zeros, negated);
    for (ptrdiff_t j = 0; j < job->moments; j++) job->target[j] = -negated[j];

    static const int precisions[] = {LEAST_PRECISION, 7, 8, 10, 12, 16, MOST_PRECISION};
    size_t first = d > FEW_COLUMNS ? 3 : 0; /* more moments add up to a larger change */
    for (size_t at = first; can_restore && at < sizeof precisions / sizeof *precisions; at++) {
        if (try_precision(job, precisions[at])) return precisions[at];
        copy(exact, job->out);
    }
    if (d <= FEW_COLUMNS) return LEAST_PRECISION;
    /* Kernels that are flat in flags and codes cannot restore a covariance. Fine steps keep it. */
    job->linear = job->moments = 1 + d, job->host = -1;
    if (try_precision(job, FINE_PRECISION)) return FINE_PRECISION;
    copy(exact, job->out);
    return LEAST_PRECISION;
}

int round_mixture(Factored exact, double floor, Factored out) {
    ptrdiff_t count = exact.count, d = exact.columns, merged = 0;
    copy(exact, out);
    for (ptrdiff_t i = 0; i < count; i++) merged += !is_row(exact, i);
    if (count <= (merged ? FEW_KERNELS : FEW_ROWS)) return LEAST_PRECISION;

    Job job = {.exact = exact, .out = out, .floor = floor, .host = -1};
    job.moments = (d + 1) * (d + 2) / 2;
    bool by_weights = job.moments <= MOST_LINEAR && count >= KERNELS_PER_MOMENT * job.moments;
    job.linear = by_weights ? job.moments : 1 + d;
    job.rows = malloc(count * (2 * job.linear * sizeof(double) + sizeof(Role)));
    if (!job.rows) return OUT_OF_MEMORY;
    job.loadings = job.rows + count * job.linear;
    job.roles = (Role *)(job.loadings + count * job.linear);
    int precision = least_harmless_precision(&job, merged);
    free(job.rows);
    return precision;
}
