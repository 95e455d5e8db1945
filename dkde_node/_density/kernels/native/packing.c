/* Mixtures to and from a string of bits, the lowest bit of each byte first.
 *
 * Nothing is lost here. A number that lies on its kernel's grid, or is a short decimal, is spelled
 * as its difference from the last kernel's, and any other in full.
 */
#include "compact.h"
#include "scale.h"

#define MOST_DECIMALS 12
#define LARGEST_DECIMAL 0x1p46 /* without its point; a longer one would save nothing */

typedef enum { ON_GRID, IN_FULL, DECIMAL_VALUE, FULL_VALUE } Spelling; /* of a column of a kernel */

static const double TENS[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12};

typedef struct {
    Bytes bytes;
    ptrdiff_t next;
    uint64_t held; /* bits on their way to or from the bytes */
    int count;
    bool failed;
} Bits;

/* What the last kernel left for the next to differ from. */
typedef struct {
    double mean;
    int exponent, decimals, length;
} Trail;

typedef struct {
    int precision, weight_exponent;
    Trail columns[MOST_COLUMNS];
} Context;

/* 0, −1, 1, −2, … as 0, 1, 2, 3, … */
static inline uint64_t folded(int64_t value) { return 2 * (uint64_t)value ^ -(value < 0); }
static inline int64_t unfolded(uint64_t code) { return (int64_t)(code >> 1 ^ -(code & 1)); }
static inline int length_of(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

/* The last mean, in the steps of this one. */
static inline int64_t expected(const Trail *trail, double steps) {
    double multiple = trail->mean * steps;
    return fabs(multiple) < LARGEST_MULTIPLE ? (int64_t)multiple : 0;
}

static inline void put(Bits *bits, uint64_t value, int count) { /* up to 56 */
    bits->held |= (value & (((uint64_t)1 << count) - 1)) << bits->count;
    bits->count += count;
    if ((bits->failed |= bits->next + 8 > bits->bytes.count)) {
        bits->count = 0;
        return;
    }
    unsigned char *out = bits->bytes.bytes + bits->next;
    uint64_t held = bits->held;
    for (int at = 0; at < 8; at++) out[at] = (unsigned char)(held >> 8 * at);
    bits->next += bits->count >> 3;
    bits->held >>= bits->count & ~7;
    bits->count &= 7;
}

static inline void refill(Bits *bits) {
    for (; bits->count <= 56 && bits->next < bits->bytes.count; bits->count += 8)
        bits->held |= (uint64_t)bits->bytes.bytes[bits->next++] << bits->count;
}

static inline uint64_t take(Bits *bits, int count) { /* up to 56 */
    if (bits->count < count) refill(bits);
    if ((bits->failed |= bits->count < count)) return 0;
    uint64_t value = bits->held & (((uint64_t)1 << count) - 1);
    bits->held >>= count;
    bits->count -= count;
    return value;
}

static void put_full(Bits *bits, double value) {
    put(bits, (uint64_t)bits_of(value), 32);
    put(bits, (uint64_t)bits_of(value) >> 32, 32);
}

static double take_full(Bits *bits) {
    uint64_t low = take(bits, 32);
    return from_bits(low | take(bits, 32) << 32);
}

/* A small number, as the Elias gamma code of its change. */
static inline void put_changed(Bits *bits, int *last, int value) {
    uint64_t code = folded(value - *last) + 1;
    int zeros = length_of(code) - 1;
    put(bits, (code << 1 | 1) << zeros, 2 * zeros + 1);
    *last = value;
}

static inline int take_changed(Bits *bits, int *last, int least, int most) {
    if (bits->count < 16) refill(bits);
    int zeros = __builtin_ctzll(bits->held | 1 << 13);
    uint64_t code = take(bits, 2 * zeros + 1) >> (zeros + 1) | (uint64_t)1 << zeros;
    int value = *last + (int)unfolded(code - 1);
    bits->failed |= value < least || value > most;
    return *last = bits->failed ? least : value;
}

/* A number of any size, as its length and then its bits after the leading 1. */
static inline void put_integer(Bits *bits, Trail *trail, int64_t value) {
    uint64_t code = folded(value);
    put_changed(bits, &trail->length, length_of(code));
    if (code) put(bits, code, trail->length - 1);
}

static inline int64_t take_integer(Bits *bits, Trail *trail) {
    int length = take_changed(bits, &trail->length, 0, 53);
    return length ? unfolded(take(bits, length - 1) | (uint64_t)1 << (length - 1)) : 0;
}

/* How many decimals spell the value, trying the last number first; -1 if none does. */
static int decimals_of(double value, int last) {
    for (int tried = -1; tried <= MOST_DECIMALS; tried++) {
        double ten = TENS[tried < 0 ? last : tried];
        if (fabs(value * ten) < LARGEST_DECIMAL && nearest(value * ten) / ten == value)
            return tried < 0 ? last : tried;
    }
    return -1;
}

static Spelling spelling_of(double mean, const double *row, ptrdiff_t c, const Context *context) {
    double largest = largest_in(row, c + 1);
    if (largest == 0)
        return decimals_of(mean, context->columns[c].decimals) < 0 ? FULL_VALUE : DECIMAL_VALUE;
    if (!has_steps(largest)) return IN_FULL;
    double steps = power_of_two(context->precision - exponent_of(largest));
    bool whole = fabs(mean * steps) < LARGEST_MULTIPLE && nearest(mean * steps) / steps == mean;
    for (ptrdiff_t j = 0; j <= c; j++) whole &= nearest(row[j] * steps) / steps == row[j];
    return whole ? ON_GRID : IN_FULL;
}

static void put_column(Bits *bits, Context *context, const Spelling *spellings, ptrdiff_t c,
                       double mean, const double *row) {
    Trail *trail = &context->columns[c];
    int precision = context->precision;
    if (spellings[c] == ON_GRID) {
        put_changed(bits, &trail->exponent, exponent_of(largest_in(row, c + 1)));
        double steps = power_of_two(precision - trail->exponent);
        put_integer(bits, trail, (int64_t)(mean * steps) - expected(trail, steps));
        for (ptrdiff_t j = 0; j < c; j++)
            if (spellings[j] < DECIMAL_VALUE)
                put(bits, folded((int64_t)(row[j] * steps)), precision + 1);
        put(bits, (uint64_t)(row[c] * steps), precision);
    } else if (spellings[c] == DECIMAL_VALUE) {
        put_changed(bits, &trail->decimals, decimals_of(mean, trail->decimals));
        double ten = TENS[trail->decimals];
        put_integer(bits, trail, (int64_t)nearest(mean * ten) - expected(trail, ten));
    } else {
        put_full(bits, mean);
        for (ptrdiff_t j = 0; j <= c && spellings[c] == IN_FULL; j++) {
            if (spellings[j] >= DECIMAL_VALUE) continue;
            put(bits, row[j] != 0, 1);
            if (row[j] != 0) put_full(bits, row[j]);
        }
    }
    trail->mean = mean;
}

static double take_column(Bits *bits, Context *context, const Spelling *spellings, ptrdiff_t c,
                          double *row) {
    Trail *trail = &context->columns[c];
    int precision = context->precision;
    for (ptrdiff_t j = 0; j <= c; j++) row[j] = 0;
    if (spellings[c] == ON_GRID) {
        int exponent = take_changed(bits, &trail->exponent, -599, 600) - precision;
        double step = power_of_two(exponent);
        int64_t multiple = expected(trail, power_of_two(-exponent)) + take_integer(bits, trail);
        for (ptrdiff_t j = 0; j < c; j++)
            if (spellings[j] < DECIMAL_VALUE) row[j] = unfolded(take(bits, precision + 1)) * step;
        row[c] = take(bits, precision) * step;
        return trail->mean = multiple * step;
    }
    if (spellings[c] == DECIMAL_VALUE) {
        double ten = TENS[take_changed(bits, &trail->decimals, 0, MOST_DECIMALS)];
        return trail->mean = (expected(trail, ten) + take_integer(bits, trail)) / ten;
    }
    trail->mean = take_full(bits);
    for (ptrdiff_t j = 0; j <= c && spellings[c] == IN_FULL; j++)
        if (spellings[j] < DECIMAL_VALUE && take(bits, 1)) row[j] = take_full(bits);
    return trail->mean;
}

typedef enum { POWER_OF_TWO, SHORT_WEIGHT, FULL_WEIGHT } WeightSpelling;

static void put_kernel(Bits *bits, Context *context, Factored kernels, ptrdiff_t i) {
    ptrdiff_t d = kernels.columns;
    const double *mean = kernels.means + i * d, *factor = kernels.covariances + i * d * d;
    int kept = context->precision + WEIGHT_BITS;
    double weight = kernels.weights[i];
    uint64_t fraction = (uint64_t)bits_of(weight) << 12;
    WeightSpelling by_weight =
        fraction << kept ? FULL_WEIGHT : fraction ? SHORT_WEIGHT : POWER_OF_TWO;
    Spelling spellings[MOST_COLUMNS];
    bool usual = by_weight != FULL_WEIGHT;
    for (ptrdiff_t c = 0; c < d; c++)
        usual &= (spellings[c] = spelling_of(mean[c], factor + c * d, c, context)) == ON_GRID;

    put(bits, !usual, 1);
    if (!usual) {
        put(bits, by_weight, 2);
        for (ptrdiff_t c = 0; c < d; c++) put(bits, spellings[c], 2);
    }
    if (by_weight == FULL_WEIGHT) {
        put_full(bits, weight);
    } else {
        put_changed(bits, &context->weight_exponent, exponent_of(weight));
        if (usual || by_weight == SHORT_WEIGHT) put(bits, fraction >> (64 - kept), kept);
    }
    for (ptrdiff_t c = 0; c < d; c++)
        put_column(bits, context, spellings, c, mean[c], factor + c * d);
}

static void take_kernel(Bits *bits, Context *context, const double *reach, Kernels out,
                        ptrdiff_t i) {
    ptrdiff_t d = out.columns;
    double factor[MOST_COLUMNS * MOST_COLUMNS], *covariance = out.covariances + i * d * d, weight;
    Spelling spellings[MOST_COLUMNS];
    bool usual = !take(bits, 1);
    uint64_t by_weight = usual ? SHORT_WEIGHT : take(bits, 2);
    for (ptrdiff_t c = 0; c < d; c++) spellings[c] = usual ? ON_GRID : (Spelling)take(bits, 2);

    if (by_weight == FULL_WEIGHT) {
        weight = take_full(bits);
    } else {
        int kept = by_weight == SHORT_WEIGHT ? context->precision + WEIGHT_BITS : 0;
        uint64_t exponent = take_changed(bits, &context->weight_exponent, -1021, 1024) + 1022;
        weight = from_bits(exponent << 52 | take(bits, kept) << (52 - kept));
    }
    bool valid = by_weight <= FULL_WEIGHT && LIGHTEST <= weight && weight <= HEAVIEST;
    out.weights[i] = weight;
    for (ptrdiff_t r = 0; r < d; r++) {
        double *row = factor + r * d;
        out.means[i * d + r] = take_column(bits, context, spellings, r, row);
        valid &= fabs(out.means[i * d + r]) <= reach[r] && row[r] >= 0;
        for (ptrdiff_t c = 0; c <= r; c++) {
            valid &= fabs(row[c]) <= reach[r];
            covariance[r * d + c] = covariance[c * d + r] = product_entry(factor, d, r, c);
        }
    }
    bits->failed |= !valid;
}

static ptrdiff_t size_at(Bytes sizes, ptrdiff_t at) {
    return sizes.bytes[2 * at] | sizes.bytes[2 * at + 1] << 8;
}

/* The largest of the sizes, or MALFORMED unless they account for just these kernels. */
static ptrdiff_t largest_size(Bytes sizes, Kernels kernels) {
    ptrdiff_t total = 0, largest = 0;
    for (ptrdiff_t at = 0; at < sizes.count / 2; at++) {
        total += size_at(sizes, at);
        if (size_at(sizes, at) > largest) largest = size_at(sizes, at);
    }
    bool fits = sizes.count % 2 == 0 && total == kernels.count && kernels.columns <= MOST_COLUMNS;
    return fits ? largest : MALFORMED;
}

static Factored laid_out(double *room, ptrdiff_t count, ptrdiff_t d) {
    return (Factored){count, d, room, room + count, room + count * (1 + d)};
}

/* The kernels from `start` on, in the order of their first column, for small differences. */
static void gather(Kernels kernels, ptrdiff_t start, Entry *entries, Factored out) {
    ptrdiff_t d = kernels.columns;
    for (ptrdiff_t i = 0; i < out.count; i++)
        entries[i] = (Entry){kernels.means[(start + i) * d], kernels.weights[start + i], start + i};
    const Entry *in_order = sorted(entries, entries + out.count, out.count);
    for (ptrdiff_t i = 0; i < out.count; i++) {
        ptrdiff_t from = in_order[i].index;
        out.weights[i] = in_order[i].weight;
        for (ptrdiff_t c = 0; c < d; c++) out.means[i * d + c] = kernels.means[from * d + c];
        factorise(kernels.covariances + from * d * d, d, out.covariances + i * d * d);
    }
}

static void note_end(Bytes ends, ptrdiff_t at, ptrdiff_t end) {
    uint32_t value = (uint32_t)end;
    if (4 * at + 4 <= ends.count) memcpy(ends.bytes + 4 * at, &value, 4);
}

ptrdiff_t pack_mixtures(Kernels kernels, Bytes sizes, double floor, Bytes out, Bytes ends) {
    ptrdiff_t d = kernels.columns, largest = largest_size(sizes, kernels), start = 0;
    if (largest < 0) return MALFORMED;
    ptrdiff_t numbers = largest * (1 + d + d * d);
    double *room = malloc(2 * numbers * sizeof(double) + (2 * largest + 1) * sizeof(Entry));
    int precision = room ? LEAST_PRECISION : OUT_OF_MEMORY;
    Bits bits = {.bytes = out};
    for (ptrdiff_t at = 0; at < sizes.count / 2 && precision > 0; at++) {
        ptrdiff_t count = size_at(sizes, at);
        Factored exact = laid_out(room, count, d), rounded = laid_out(room + numbers, count, d);
        gather(kernels, start, (Entry *)(room + 2 * numbers), exact);
        start += count;
        Context context = {.precision = precision = round_mixture(exact, floor, rounded)};
        put(&bits, precision - LEAST_PRECISION, 4);
        for (ptrdiff_t i = 0; i < count && precision > 0; i++)
            put_kernel(&bits, &context, rounded, i);
        put(&bits, 0, -bits.count & 7);
        note_end(ends, at, bits.next);
    }
    free(room);
    return precision < 0 ? OUT_OF_MEMORY : bits.failed ? MALFORMED : bits.next;
}

ptrdiff_t unpack_mixtures(Bytes packed, Bytes sizes, const double *reach, Kernels out, Bytes ends) {
    if (largest_size(sizes, out) < 0) return MALFORMED;
    Bits bits = {.bytes = packed};
    for (ptrdiff_t at = 0, i = 0; at < sizes.count / 2; at++) {
        Context context = {.precision = LEAST_PRECISION + (int)take(&bits, 4)};
        for (ptrdiff_t end = i + size_at(sizes, at); i < end && !bits.failed; i++)
            take_kernel(&bits, &context, reach, out, i);
        if (take(&bits, bits.count & 7)) return MALFORMED;
        note_end(ends, at, bits.next - bits.count / 8);
    }
    refill(&bits);
    return bits.failed || bits.count ? MALFORMED : out.count;
}
