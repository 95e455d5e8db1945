/* Give kernels positions between which distance means the same in any units and any tail.
 *
 * A column is measured from its median, in robust standard deviations. For the balanced cost it is
 * also compressed, so that a long tail cannot claim every kernel, and stretched by rank, so that
 * crowded places get their share. docs/reduction.md has the measurements behind this.
 */
#include "scale.h"

#define QUARTILE_RANGE 1.35 /* of the standard normal */
#define LARGEST_LOG 700.0   /* whose power is still finite */
#define SHORTEST_RUN 32

static ptrdiff_t end_of_run(const Entry *entries, ptrdiff_t start, ptrdiff_t count) {
    ptrdiff_t end = start + (start < count);
    while (end < count && !(entries[end].value < entries[end - 1].value)) end++;
    return end;
}

/* Merging the runs of two or three that shuffled rows have would take longer. */
static void lengthen_runs(Entry *entries, ptrdiff_t count) {
    for (ptrdiff_t i = 1; i < count; i++) {
        if (!(entries[i].value < entries[i - 1].value)) continue;
        Entry held = entries[i];
        ptrdiff_t at = i;
        for (; at % SHORTEST_RUN && held.value < entries[at - 1].value; at--)
            entries[at] = entries[at - 1];
        entries[at] = held;
    }
}

/* It merges the runs that are in order already, as those of a union of mixtures are. */
Entry *sorted(Entry *from, Entry *to, ptrdiff_t count) {
    lengthen_runs(from, count);
    for (ptrdiff_t most = 1; most < count && end_of_run(from, 0, count) < count; most *= 2) {
        for (ptrdiff_t start = 0, end; start < count; start = end) {
            ptrdiff_t middle = end_of_run(from, start, count);
            end = end_of_run(from, middle, count);
            ptrdiff_t left = start, right = middle, next = start;
            while (left < middle && right < end) {
                ptrdiff_t from_right = from[right].value < from[left].value;
                to[next++] = from[left + ((right - left) & -from_right)];
                right += from_right;
                left += 1 - from_right;
            }
            while (left < middle) to[next++] = from[left++];
            while (right < end) to[next++] = from[right++];
        }
        Entry *spare = from;
        from = to;
        to = spare;
    }
    return from;
}

/* The quantile of sorted entries, leaving out those whose value is `ignored`. */
static double quantile(const Entry *entries, ptrdiff_t count, double q, double ignored) {
    double total = 0, below = 0;
    for (ptrdiff_t i = 0; i < count; i++)
        total += entries[i].value != ignored ? entries[i].weight : 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        if (entries[i].value == ignored) continue;
        below += entries[i].weight;
        if (below >= q * total) return entries[i].value;
    }
    return ignored;
}

/* The quartiles ignore the weight that sits on the median, so only a constant has no spread. */
static Scale scale_of_sorted(const Entry *entries, ptrdiff_t count) {
    double centre = quantile(entries, count, 0.5, NAN);
    double low = fmin(centre, quantile(entries, count, 0.25, centre));
    double high = fmax(centre, quantile(entries, count, 0.75, centre));
    return (Scale){centre, (high - low) / QUARTILE_RANGE, low >= 0};
}

Scale scale_of(Entry *entries, ptrdiff_t count) {
    return scale_of_sorted(sorted(entries, entries + count, count), count);
}

/* A little of the value's log keeps the bulk of a skewed column from paying for its long tail. */
static double skew_offset(Scale scale, double value) {
    return 0.3 * log(lesser(value / scale.spread, FARTHEST) + 0.01);
}

static void place_column(const Entry *entries, ptrdiff_t count, ptrdiff_t columns, bool balanced,
                         double *positions) {
    Scale scale = scale_of_sorted(entries, count);
    if (scale.spread == 0) scale.spread = 1;
    double total = 0, passed = 0, reach = knee_factor(columns);
    bool is_skewed = columns == 2 && count && entries[0].value >= 0;
    for (ptrdiff_t i = 0; i < count; i++) total += entries[i].weight;
    for (ptrdiff_t start = 0, end = 0; start < count; start = end) {
        double value = entries[start].value, before = passed, half = 0;
        do { /* equal values share a rank */
            half += entries[end].weight / 2;
            passed += entries[end].weight;
        } while (++end < count && entries[end].value == value);
        double position = standardised(scale, value);
        if (balanced) {
            double below = before + half, above = total - passed + half;
            position = reach * compressed(position / reach) + rank_span(columns) * below / total;
            if (is_skewed) position += skew_offset(scale, value);
            if (columns == 1) position += quantile_offset(scale, value, below, above);
        }
        for (ptrdiff_t i = start; i < end; i++) positions[entries[i].index] = position;
    }
}

ptrdiff_t place(Rows centres, Measure measure, double *positions) {
    ptrdiff_t count = centres.count, d = centres.columns;
    Entry *entries = malloc((2 * count + 1) * sizeof *entries);
    if (!entries) return OUT_OF_MEMORY;
    for (ptrdiff_t c = 0; c < d; c++) {
        for (ptrdiff_t i = 0; i < count; i++)
            entries[i] = (Entry){centres.values[i * d + c], weight_of(centres, i), i};
        for (ptrdiff_t i = 0; measure == BALANCED_LOGS && i < count; i++)
            entries[i].value = exp(lesser(entries[i].value, LARGEST_LOG));
        const Entry *in_order = sorted(entries, entries + count, count);
        place_column(in_order, count, d, measure != CLOSEST, positions + c * count);
    }
    free(entries);
    return count;
}
