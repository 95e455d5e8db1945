/* Merge the cheapest pair of kernels until few enough are left.
 *
 * Each kernel remembers its cheapest partner. Every pair is watched by one of its two kernels: the
 * one that merged last, or else the one that comes first. A remembered cost is thus a lower bound
 * for the pairs watched, and a kernel whose partner has changed need not look again until its cost
 * is the least of all. The order of merges is exactly the greedy one, in about O(count²) steps.
 *
 * A key is a cost with an index in its lowest bits. Non-negative doubles sort as their bits do, so
 * an integer minimum, which compilers vectorise, finds both the least cost and whose it is.
 *
 * In one column the cheapest pair are neighbours, so a tournament of the gaps finds it, and all the
 * merges take O(count · log count) steps.
 */
#include "scale.h"

#define INDEX_MASK (((int64_t)1 << INDEX_BITS) - 1)
#define COST_MASK (INT64_MAX & ~INDEX_MASK)
#define NO_KEY INT64_MAX
#define STEP 8 /* arrays are padded to whole vectors */

typedef struct {
    ptrdiff_t partner;
    ptrdiff_t looked_at, merged_at; /* counted in merges */
} Watch;

typedef struct {
    ptrdiff_t size, axes; /* kernels padded to a multiple of STEP, and columns to one of 2 */
    bool weighted;
    double *positions; /* (axes, size) */
    double *lightness; /* 1/w, as w₁w₂/(w₁+w₂) is 1/(1/w₁ + 1/w₂) */
    double *partial;   /* squared distances over the axes after the first two */
    int64_t *indices;  /* NO_KEY for padding and for a kernel that is gone */
    int64_t *keys;     /* the cost that each kernel remembers, with its own index */
    Watch *watches;
} Search;

static inline double squared_length(double x, double y) { return x * x + y * y; }

/* The key of the cheapest partner of kernel i, among those from `start` on. */
VECTORISED static int64_t cheapest_partner(const Search *search, ptrdiff_t i, ptrdiff_t start) {
    ptrdiff_t size = search->size & -STEP; /* tells the compiler that no remainder is left */
    const double *lightness = search->lightness;
    const int64_t *indices = search->indices;
    double *restrict partial = search->partial;
    start &= -STEP;

    for (ptrdiff_t axis = 2; axis < search->axes; axis += 2) {
        const double *x = search->positions + axis * size, *y = x + size;
        double own_x = x[i], own_y = y[i];
        for (ptrdiff_t j = start; j < size; j++)
            partial[j] = (axis > 2 ? partial[j] : 0) + squared_length(x[j] - own_x, y[j] - own_y);
    }
    const double *x = search->positions, *y = x + size;
    bool weighted = search->weighted;
    int64_t least = NO_KEY;
    for (ptrdiff_t j = start; j < size; j++) {
        double cost = partial[j] + squared_length(x[j] - x[i], y[j] - y[i]);
        if (weighted) cost = cost * cost * cost / (lightness[i] + lightness[j]);
        int64_t key = (bits_of(cost) & COST_MASK) | indices[j];
        least = key < least ? key : least;
    }
    return least;
}

VECTORISED static int64_t least_key(const int64_t *keys, ptrdiff_t size) {
    int64_t least = NO_KEY;
    for (ptrdiff_t j = 0; j < (size & -STEP); j++) least = keys[j] < least ? keys[j] : least;
    return least;
}

static void look(Search *search, ptrdiff_t i, ptrdiff_t now) {
    Watch *watch = &search->watches[i];
    search->indices[i] = NO_KEY;
    int64_t key = cheapest_partner(search, i, watch->merged_at ? 0 : i);
    search->indices[i] = i;
    search->keys[i] = key == NO_KEY ? NO_KEY : (key & COST_MASK) | i;
    watch->partner = key & INDEX_MASK;
    watch->looked_at = now;
}

/* Centred moments, as a step from the heavier kernel: what the two share stays exact. */
static void absorb(Kernels kernels, ptrdiff_t heavy, ptrdiff_t light, double share) {
    ptrdiff_t d = kernels.columns;
    double *mean = kernels.means + heavy * d, *covariance = kernels.covariances + heavy * d * d;
    const double *other_mean = kernels.means + light * d;
    const double *other_covariance = kernels.covariances + light * d * d;
    for (ptrdiff_t r = 0; r < d; r++) {
        for (ptrdiff_t c = 0; c <= r; c++) {
            double between = (other_mean[r] - mean[r]) * (other_mean[c] - mean[c]);
            double change = other_covariance[r * d + c] - covariance[r * d + c];
            covariance[r * d + c] += share * (change + (1 - share) * between);
            covariance[c * d + r] = covariance[r * d + c];
        }
    }
    for (ptrdiff_t c = 0; c < d; c++) mean[c] += share * (other_mean[c] - mean[c]);
    kernels.weights[heavy] += kernels.weights[light];
}

static ptrdiff_t heavier(Kernels kernels, ptrdiff_t a, ptrdiff_t b) {
    if (kernels.weights[a] == kernels.weights[b]) return a < b ? a : b;
    return kernels.weights[a] > kernels.weights[b] ? a : b;
}

static void merge(Search *search, Kernels kernels, ptrdiff_t a, ptrdiff_t b, ptrdiff_t now) {
    ptrdiff_t heavy = heavier(kernels, a, b), light = a + b - heavy;
    double share = kernels.weights[light] / (kernels.weights[a] + kernels.weights[b]);
    absorb(kernels, heavy, light, share);
    for (ptrdiff_t axis = 0; axis < search->axes; axis++) {
        double *x = search->positions + axis * search->size;
        x[heavy] += share * (x[light] - x[heavy]);
    }
    search->lightness[heavy] = 1 / kernels.weights[heavy];
    search->indices[light] = search->keys[light] = NO_KEY;
    search->watches[a].merged_at = search->watches[b].merged_at = now;
    look(search, heavy, now);
}

static void merge_down(Search *search, Kernels kernels, ptrdiff_t limit) {
    for (ptrdiff_t i = 0; i < kernels.count; i++) look(search, i, 0);
    for (ptrdiff_t now = 0; now < kernels.count - limit;) {
        ptrdiff_t i = least_key(search->keys, search->size) & INDEX_MASK;
        Watch watch = search->watches[i];
        if (search->watches[watch.partner].merged_at > watch.looked_at)
            look(search, i, now);
        else
            merge(search, kernels, i, watch.partner, ++now);
    }
}

typedef struct {
    double position, lightness;
    int32_t left, right; /* its neighbours; -1 where there is none */
} Link;

/* The key of the gap to the right of kernel i. */
static inline int64_t gap_key(const Link *links, ptrdiff_t i, bool weighted) {
    if (links[i].right < 0) return NO_KEY;
    const Link *a = links + i, *b = links + a->right;
    double cost = squared_length(b->position - a->position, 0);
    if (weighted) cost = cost * cost * cost / (a->lightness + b->lightness);
    return (bits_of(cost) & COST_MASK) | i;
}

/* Node n of the tournament holds the lesser of nodes 2n and 2n + 1. */
static inline void enter(int64_t *tree, ptrdiff_t leaf, int64_t key) {
    for (tree[leaf] = key; leaf > 1; tree[leaf >>= 1] = key)
        key = tree[leaf ^ 1] < key ? tree[leaf ^ 1] : key;
}

/* The kernels of `line` are in order. Returns the first of those that are left. */
static ptrdiff_t merge_line(Kernels line, Link *links, int64_t *tree, ptrdiff_t limit,
                            bool weighted) {
    ptrdiff_t count = line.count, first = 0;
    for (ptrdiff_t i = 0; i < count; i++) tree[count + i] = gap_key(links, i, weighted);
    for (ptrdiff_t n = count - 1; n > 0; n--)
        tree[n] = tree[2 * n] < tree[2 * n + 1] ? tree[2 * n] : tree[2 * n + 1];
    for (ptrdiff_t left = count; left > limit; left--) {
        int32_t a = tree[1] & INDEX_MASK, b = links[a].right;
        int32_t heavy = heavier(line, a, b), light = a + b - heavy;
        int32_t before = links[a].left, after = links[b].right;
        double share = line.weights[light] / (line.weights[a] + line.weights[b]);
        double step = share * (links[light].position - links[heavy].position);
        absorb(line, heavy, light, share);
        links[heavy] = (Link){links[heavy].position + step, 1 / line.weights[heavy], before, after};
        if (after >= 0) links[after].left = heavy;
        if (before >= 0) links[before].right = heavy;
        enter(tree, count + light, NO_KEY);
        enter(tree, count + heavy, gap_key(links, heavy, weighted));
        if (before >= 0)
            enter(tree, count + before, gap_key(links, before, weighted));
        else
            first = heavy;
    }
    return first;
}

/* It leaves the kernels in order, which makes the next sort quick. */
static ptrdiff_t merge_neighbours(Kernels kernels, const double *positions, ptrdiff_t limit,
                                  bool weighted) {
    ptrdiff_t count = kernels.count, kept = 0;
    double *block = malloc(count * (5 * sizeof(double) + sizeof(Link) + 2 * sizeof(Entry)));
    if (!block) return OUT_OF_MEMORY;
    Kernels line = {count, 1, block, block + count, block + 2 * count};
    int64_t *tree = (int64_t *)(block + 3 * count);
    Link *links = (Link *)(tree + 2 * count);
    Entry *entries = (Entry *)(links + count);

    for (ptrdiff_t i = 0; i < count; i++) entries[i] = (Entry){positions[i], kernels.weights[i], i};
    entries = sorted(entries, entries + count, count);
    for (int32_t i = 0; i < count; i++) {
        line.weights[i] = entries[i].weight;
        line.means[i] = kernels.means[entries[i].index];
        line.covariances[i] = kernels.covariances[entries[i].index];
        links[i] = (Link){entries[i].value, 1 / line.weights[i], i - 1, i + 1 < count ? i + 1 : -1};
    }
    for (ptrdiff_t i = merge_line(line, links, tree, limit, weighted); i >= 0; i = links[i].right) {
        kernels.weights[kept] = line.weights[i];
        kernels.means[kept] = line.means[i];
        kernels.covariances[kept++] = line.covariances[i];
    }
    free(block);
    return kept;
}

ptrdiff_t merge_cheapest(Kernels kernels, const double *positions, ptrdiff_t limit, bool weighted) {
    if (kernels.count <= limit) return kernels.count;
    if (kernels.columns == 1) return merge_neighbours(kernels, positions, limit, weighted);
    ptrdiff_t count = kernels.count, kept = 0;
    ptrdiff_t size = (count + STEP - 1) & -STEP, axes = (kernels.columns + 1) & -2;
    /* One block, so that every array can start on a cache line. */
    char *block = calloc(size * ((axes + 4) * sizeof(double) + sizeof(Watch)) + 64, 1);
    if (!block) return OUT_OF_MEMORY;
    Search search = {.size = size, .axes = axes, .weighted = weighted};
    search.positions = (double *)(block + (-(uintptr_t)block & 63));
    search.lightness = search.positions + axes * size;
    search.partial = search.lightness + size;
    search.indices = (int64_t *)(search.partial + size);
    search.keys = search.indices + size;
    search.watches = (Watch *)(search.keys + size);

    for (ptrdiff_t c = 0; c < kernels.columns; c++)
        memcpy(search.positions + c * size, positions + c * count, count * sizeof(double));
    for (ptrdiff_t i = 0; i < size; i++) {
        search.lightness[i] = i < count ? 1 / kernels.weights[i] : 1;
        search.indices[i] = i < count ? i : NO_KEY;
        search.keys[i] = NO_KEY;
    }
    merge_down(&search, kernels, limit);
    for (ptrdiff_t i = 0; i < count; i++)
        if (search.indices[i] != NO_KEY) move_kernel(kernels, i, kept++);
    free(block);
    return kept;
}
