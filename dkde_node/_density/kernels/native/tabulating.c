/* The table of queries/quantile_table.py, built for one series after another and read at once.
 *
 * That file says what the table means; the two change together. Only the look-up of Φ computes an
 * index from a value, and it clamps the value first, NaN included.
 */
#include "tabulating.h"

#include <stdio.h>

#define KNOTS 2048 /* shared among the merged kernels */
#define REACH 6.0  /* in standard deviations */
#define SAME_VALUE 1e-14
#define FEW_KEYS 24 /* are sorted by insertion */
#define BUCKET_BITS 11

typedef struct {
    ptrdiff_t count;
    double *knots, *before, *after; /* the cdf just below each knot, and at it */
} Table;

typedef struct {
    double mean, spread, weight;
} Merged;

/* A value that rows have exactly. If it is lone, it is a ramp from `start` to `stop`. */
typedef struct {
    double value, share, start, stop;
    ptrdiff_t centre;
    bool lone;
} Exact;

/* The series in hand, and room for the largest. */
typedef struct {
    bool logarithmic;
    double least, most, low, high; /* the extremes in own units, and as places */
    ptrdiff_t centre_count, merged_count, exact_count, offset_count;
    double *centres, *shares; /* the distinct means in order, and the exact kernels' weight there */
    Merged *merged;
    Exact *exact;
    double *places, *passed;
    uint64_t *keys, *spare_keys;
    double offsets[KNOTS + 1]; /* of a kernel's knots, in standard deviations */
    double normal[NORMAL_STEPS + 2];
} Bench;

static inline double clipped(double value, double low, double high) {
    return lesser(greater(value, low), high);
}

/* Sorting */

/* Keys rise as their doubles do. */
static inline uint64_t key_of(double value) {
    int64_t bits = bits_of(value);
    return (uint64_t)bits ^ (bits < 0 ? UINT64_MAX : (uint64_t)1 << 63);
}

static inline double value_of(uint64_t key) {
    return from_bits(key ^ (key >> 63 ? (uint64_t)1 << 63 : UINT64_MAX));
}

/* Leaves each key within FEW_KEYS of its place. Each level of buckets settles 4 bits or more. */
static void deal(uint64_t *keys, uint64_t *spare, ptrdiff_t count) {
    uint64_t least = UINT64_MAX, most = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        least = keys[i] < least ? keys[i] : least;
        most = keys[i] > most ? keys[i] : most;
    }
    if (least >= most) return;
    int shift = 0;
    uint64_t room = count < 1 << (BUCKET_BITS - 1) ? 2 * count : 1 << BUCKET_BITS;
    while ((most - least) >> shift >= room) shift++;
    ptrdiff_t buckets = ((most - least) >> shift) + 1;
    uint32_t ends[(1 << BUCKET_BITS) + 1];
    memset(ends, 0, (buckets + 1) * sizeof *ends);
    for (ptrdiff_t i = 0; i < count; i++) ends[((keys[i] - least) >> shift) + 1]++;
    for (ptrdiff_t b = 0; b < buckets; b++) ends[b + 1] += ends[b];
    for (ptrdiff_t i = 0; i < count; i++) spare[ends[(keys[i] - least) >> shift]++] = keys[i];
    memcpy(keys, spare, count * sizeof *keys);
    for (ptrdiff_t b = 0, start = 0; b < buckets; start = ends[b++])
        if (ends[b] - start > FEW_KEYS) deal(keys + start, spare, ends[b] - start);
}

static void sort(Bench *bench, double *values, ptrdiff_t count) {
    uint64_t *keys = bench->keys;
    for (ptrdiff_t i = 0; i < count; i++) keys[i] = key_of(values[i]);
    if (count > FEW_KEYS) deal(keys, bench->spare_keys, count);
    for (ptrdiff_t i = 1; i < count; i++) {
        uint64_t key = keys[i];
        ptrdiff_t j = i;
        for (; j > 0 && keys[j - 1] > key; j--) keys[j] = keys[j - 1];
        keys[j] = key;
    }
    for (ptrdiff_t i = 0; i < count; i++) values[i] = value_of(keys[i]);
}

static ptrdiff_t sort_distinct(Bench *bench, double *values, ptrdiff_t count) {
    sort(bench, values, count);
    ptrdiff_t kept = 1;
    for (ptrdiff_t i = 1; i < count; i++) {
        values[kept] = values[i];
        kept += values[i] != values[kept - 1];
    }
    return kept;
}

/* The last of the sorted values that is not above the one sought, or else the first. */
static inline ptrdiff_t last_up_to(const double *values, ptrdiff_t count, double sought) {
    ptrdiff_t at = 0;
    for (; count > 1; count -= count / 2) at += values[at + count / 2] <= sought ? count / 2 : 0;
    return at;
}

/* The first that is not below it, or else the last. */
static inline ptrdiff_t first_from(const double *values, ptrdiff_t count, double sought) {
    ptrdiff_t at = 0;
    for (; count > 1; count -= count / 2) at += values[at + count / 2 - 1] < sought ? count / 2 : 0;
    return at;
}

/* Exact values */

static double rounded(double value, int digits) {
    double shift = digits - 1 - floor(log10(fabs(value)));
    if (fabs(shift) <= 22) { /* such a power of ten is exact */
        double scale = pow(10, fabs(shift));
        return shift < 0 ? rint(value / scale) * scale : rint(value * scale) / scale;
    }
    char text[40];
    snprintf(text, sizeof text, "%.*g", digits, value);
    return strtod(text, NULL);
}

static inline double in_own_units(const Bench *bench, double place) {
    return clipped(bench->logarithmic ? exp(place) : place, bench->least, bench->most);
}

static double restored(const Bench *bench, double place) {
    if (place == bench->high) return bench->most;
    if (place == bench->low) return bench->least;
    if (!bench->logarithmic) return place;
    double value = exp(place), brief = rounded(value, 13);
    bool is_same = fabs(log(brief) - place) <= 1e-15 * fabs(place);
    return clipped(is_same ? brief : value, bench->least, bench->most);
}

static bool looks_rounded(double value) {
    if (value == rint(value) && fabs(value) < 1e15) return true;
    return fabs(rounded(value, 6) - value) <= SAME_VALUE * fabs(value);
}

static void part_kernels(Bench *bench, ColumnOfSeries all, ptrdiff_t series) {
    ptrdiff_t first = all.spans[2 * series], count = all.spans[2 * series + 1] - first;
    const double *weights = all.weights + first, *means = all.means + first;
    double total = 0;
    for (ptrdiff_t k = 0; k < count; k++) {
        total += weights[k];
        bench->centres[k] = clipped(means[k], bench->low, bench->high);
        bench->shares[k] = -1; /* no exact kernel is there */
    }
    bench->centre_count = sort_distinct(bench, bench->centres, count);
    bench->merged_count = bench->exact_count = 0;
    for (ptrdiff_t k = 0; k < count; k++) {
        double mean = clipped(means[k], bench->low, bench->high), weight = weights[k] / total;
        double spread = sqrt(greater(all.variances[first + k], 0));
        if (spread <= SAME_VALUE * fabs(mean) || bench->low == bench->high) {
            double *share = bench->shares + last_up_to(bench->centres, bench->centre_count, mean);
            *share = greater(*share, 0) + weight;
        } else {
            bench->merged[bench->merged_count++] = (Merged){mean, spread, weight};
        }
    }
    for (ptrdiff_t c = 0; c < bench->centre_count; c++) {
        if (bench->shares[c] < 0) continue;
        double value = restored(bench, bench->centres[c]);
        bench->exact[bench->exact_count++] =
            (Exact){.value = value, .share = bench->shares[c], .centre = c};
    }
}

static bool looks_continuous(const Bench *bench, double size) {
    double repeated = 0;
    for (ptrdiff_t e = 0; e < bench->exact_count; e++)
        repeated += bench->exact[e].share * size > 1.5 ? bench->exact[e].share : 0;
    if (repeated > 0.5 || !bench->exact_count) return false;
    if (bench->merged_count) return true;
    for (ptrdiff_t e = 0; e < bench->exact_count; e++)
        if (!looks_rounded(bench->exact[e].value)) return bench->exact_count > 1;
    return false;
}

static void lay_ramps(Bench *bench, double size) {
    const double *centres = bench->centres;
    ptrdiff_t gap_count = bench->centre_count - 1;
    double *gaps = bench->places, usual = 0;
    for (ptrdiff_t c = 0; c < gap_count; c++) gaps[c] = centres[c + 1] - centres[c];
    sort(bench, gaps, gap_count);
    if (gap_count) usual = (gaps[(gap_count - 1) / 2] + gaps[gap_count / 2]) / 2;
    for (Exact *exact = bench->exact; exact < bench->exact + bench->exact_count; exact++) {
        if (exact->share * size > 1.5) continue;
        ptrdiff_t c = exact->centre;
        double gap = c > 0 ? lesser(centres[c] - centres[c - 1], usual) : usual;
        double half = (c < gap_count ? lesser(centres[c + 1] - centres[c], gap) : gap) / 2;
        exact->lone = true;
        exact->start = in_own_units(bench, greater(centres[c] - half, bench->low));
        exact->stop = in_own_units(bench, lesser(centres[c] + half, bench->high));
    }
}

/* The table */

static void lay_knots(Bench *bench, Table *table) {
    double *knot = table->knots;
    *knot++ = bench->least, *knot++ = bench->most;
    for (const Exact *exact = bench->exact; exact < bench->exact + bench->exact_count; exact++) {
        *knot++ = exact->value;
        if (exact->lone) *knot++ = exact->start, *knot++ = exact->stop;
    }
    ptrdiff_t merged = bench->merged_count;
    ptrdiff_t each = (merged && KNOTS / merged > 8 ? KNOTS / merged : 8) | 1;
    if (merged && each != bench->offset_count) {
        for (ptrdiff_t j = 0; j < each; j++)
            bench->offsets[j] = REACH * sinh(j * (5.0 / (each - 1)) - 2.5) / sinh(2.5);
        bench->offset_count = each;
    }
    for (const Merged *kernel = bench->merged; kernel < bench->merged + merged; kernel++) {
        for (ptrdiff_t j = 0; j < each; j++) {
            double place = kernel->mean + bench->offsets[j] * kernel->spread;
            *knot++ = in_own_units(bench, clipped(place, bench->low, bench->high));
        }
    }
    table->count = sort_distinct(bench, table->knots, knot - table->knots);
}

static inline double normal_cdf(const double *restrict normal, double white) {
    double steps = clipped((white + REACH) * (NORMAL_STEPS / (2 * REACH)), 0, NORMAL_STEPS);
    int32_t step = (int32_t)steps;
    return normal[step] + (normal[step + 1] - normal[step]) * (steps - step);
}

/* Writes the merged kernels' cdf to `after`. */
VECTORISED static void add_gaussians(Bench *bench, Table *table) {
    ptrdiff_t count = table->count;
    double *restrict levels = table->after, *restrict passed = bench->passed;
    memset(levels, 0, count * sizeof *levels);
    if (!bench->merged_count) return;
    memset(passed, 0, (count + 1) * sizeof *passed);
    if (bench->logarithmic)
        for (ptrdiff_t i = 0; i < count; i++) bench->places[i] = log(table->knots[i]);
    const double *restrict places = bench->logarithmic ? bench->places : table->knots;
    const double *restrict normal = bench->normal;
    for (ptrdiff_t k = 0; k < bench->merged_count; k++) {
        Merged kernel = bench->merged[k];
        double reach = REACH * kernel.spread, scale = 1 / kernel.spread;
        ptrdiff_t start = last_up_to(places, count, greater(kernel.mean - reach, bench->low));
        ptrdiff_t last = first_from(places, count, lesser(kernel.mean + reach, bench->high));
        last = last < start ? start : last;
        double from = normal_cdf(normal, (places[start] - kernel.mean) * scale);
        double to = normal_cdf(normal, (places[last] - kernel.mean) * scale);
        double weight = kernel.weight / greater(to - from, 1e-200);
        for (ptrdiff_t i = start + 1; i <= last; i++)
            levels[i] += (normal_cdf(normal, (places[i] - kernel.mean) * scale) - from) * weight;
        passed[last + 1] += kernel.weight;
    }
    double whole = 0;
    for (ptrdiff_t i = 0; i < count; i++) levels[i] += whole += passed[i];
}

static void add_ramps(const Bench *bench, Table *table) {
    double reached = 0;
    ptrdiff_t i = 0;
    for (const Exact *ramp = bench->exact; ramp < bench->exact + bench->exact_count; ramp++) {
        if (!ramp->lone) continue;
        for (; i < table->count && table->knots[i] < ramp->stop; i++) {
            double along = table->knots[i] - ramp->start, length = ramp->stop - ramp->start;
            table->after[i] += along > 0 ? reached + ramp->share * (along / length) : reached;
        }
        reached += ramp->share;
    }
    for (; i < table->count; i++) table->after[i] += reached;
}

/* To 13 digits, so that 9 rows of 10 reach 0.9, however their weights were summed. */
static inline double tidy(double level) {
    const double rounder = 0x1.8p52, nearly_one = 1 - 0x1p-53;
    return lesser((level * 1e13 + rounder - rounder) / 1e13, nearly_one);
}

static void add_steps(const Bench *bench, Table *table) {
    double *steps = table->before, stepped = 0, level = 0;
    memset(steps, 0, table->count * sizeof *steps);
    for (const Exact *exact = bench->exact; exact < bench->exact + bench->exact_count; exact++)
        if (!exact->lone)
            steps[first_from(table->knots, table->count, exact->value)] += exact->share;
    for (ptrdiff_t i = 0; i < table->count; i++) {
        double step = steps[i], after = table->after[i] + (stepped += step);
        double top = tidy(after), foot = step == 0 ? top : tidy(after - step);
        table->before[i] = level = greater(foot, level);
        table->after[i] = level = greater(top, level);
    }
    table->before[0] = 0;
    table->after[table->count - 1] = 1;
}

static void tabulate(Bench *bench, ColumnOfSeries all, ptrdiff_t series, Table *table) {
    const double *facts = all.facts + 3 * series;
    bench->least = facts[0], bench->most = facts[1];
    bench->low = bench->logarithmic ? log(facts[0]) : facts[0];
    bench->high = bench->logarithmic ? log(facts[1]) : facts[1];
    part_kernels(bench, all, series);
    if (looks_continuous(bench, facts[2])) lay_ramps(bench, facts[2]);
    lay_knots(bench, table);
    add_gaussians(bench, table);
    add_ramps(bench, table);
    add_steps(bench, table);
}

/* Reading */

static double quantile(const Table *table, double level) {
    ptrdiff_t i = first_from(table->after, table->count, level);
    if (i == 0 || table->before[i] <= level) return table->knots[i];
    double run = table->knots[i] - table->knots[i - 1];
    double slope = run / (table->before[i] - table->after[i - 1]);
    return table->knots[i] - slope * (table->before[i] - level);
}

/* The largest of `gap` and of the gaps at the knots from `start` to `stop`. Both cdfs rise, so the
 * ends of a range bound the gaps within it, and most ranges need no closer look. */
static double largest_gap(const Table *own, const Table *other, ptrdiff_t start, ptrdiff_t stop,
                          double floor, double ceiling, double gap) {
    if (start >= stop) return gap;
    if (greater(own->after[stop - 1] - floor, ceiling - own->before[start]) <= gap) return gap;
    ptrdiff_t i = (start + stop) / 2, j = last_up_to(other->knots, other->count, own->knots[i]);
    double along = own->knots[i] - other->knots[j];
    double before = along < 0 ? 0 : other->before[j], after = along < 0 ? 0 : other->after[j];
    if (along > 0 && j + 1 < other->count)
        after += (other->before[j + 1] - after) * (along / (other->knots[j + 1] - other->knots[j]));
    if (along > 0) before = after;
    gap = greater(greater(fabs(own->before[i] - before), fabs(own->after[i] - after)), gap);
    gap = largest_gap(own, other, start, i, floor, before, gap);
    return largest_gap(own, other, i + 1, stop, after, ceiling, gap);
}

static double kolmogorov_smirnov(const Table *first, const Table *second) {
    double gap = largest_gap(first, second, 0, first->count, 0, 1, 0);
    return largest_gap(second, first, 0, second->count, 0, 1, gap);
}

/* The whole */

static ptrdiff_t most_kernels(ColumnOfSeries all, ptrdiff_t most) {
    for (const int64_t *span = all.spans; span < all.spans + 2 * all.count; span += 2)
        most = span[1] - span[0] > most ? span[1] - span[0] : most;
    return most;
}

static void *take(char **free_from, size_t bytes) { return (*free_from += bytes) - bytes; }

/* One block, which is to be freed. */
static Bench *make_bench(ptrdiff_t kernels, Table tables[2]) {
    size_t row = (KNOTS + 9 * kernels + 4) * sizeof(double); /* holds every knot, and one more */
    size_t each = 2 * sizeof(double) + sizeof(Merged) + sizeof(Exact);
    char *free_from = malloc(sizeof(Bench) + kernels * each + 10 * row);
    if (!free_from) return NULL;
    Bench *bench = take(&free_from, sizeof(Bench));
    bench->centres = take(&free_from, kernels * sizeof(double));
    bench->shares = take(&free_from, kernels * sizeof(double));
    bench->merged = take(&free_from, kernels * sizeof(Merged));
    bench->exact = take(&free_from, kernels * sizeof(Exact));
    bench->places = take(&free_from, row), bench->passed = take(&free_from, row);
    bench->keys = take(&free_from, row), bench->spare_keys = take(&free_from, row);
    for (Table *table = tables; table < tables + 2; table++) {
        table->knots = take(&free_from, row);
        table->before = take(&free_from, row), table->after = take(&free_from, row);
    }
    bench->offset_count = 0;
    return bench;
}

ptrdiff_t read_tables(ColumnOfSeries first, ColumnOfSeries second, Reading reading, ptrdiff_t pairs,
                      double *distances) {
    ColumnOfSeries sides[] = {first, second};
    Table tables[2];
    Bench *bench = make_bench(most_kernels(first, most_kernels(second, 0)), tables);
    if (!bench) return OUT_OF_MEMORY;
    bench->logarithmic = reading.logarithmic;
    memcpy(bench->normal, reading.normal, (NORMAL_STEPS + 1) * sizeof(double));
    bench->normal[NORMAL_STEPS + 1] = 1;
    for (ptrdiff_t series = 0; series < first.count || series < second.count; series++) {
        for (int side = 0; side < 2; side++) {
            if (series >= sides[side].count) continue;
            tabulate(bench, sides[side], series, &tables[side]);
            double *out = sides[side].quantiles + series * reading.level_count;
            for (ptrdiff_t l = 0; l < reading.level_count; l++)
                out[l] = quantile(&tables[side], reading.levels[l]);
        }
        if (series < pairs) distances[series] = kolmogorov_smirnov(&tables[0], &tables[1]);
    }
    free(bench);
    return first.count + second.count;
}
