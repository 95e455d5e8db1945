/* Add up the weights of kernels that are copies of each other, found with a hash table. */
#include "loops.h"

static uint64_t hash_of(const double *values, ptrdiff_t count) {
    uint64_t hash = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        hash ^= (uint64_t)bits_of(values[i] + 0.0); /* the sum turns -0 into 0 */
        hash = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15u;
    }
    return hash >> 32;
}

static bool same_row(const double *table, ptrdiff_t width, ptrdiff_t a, ptrdiff_t b) {
    for (ptrdiff_t i = 0; i < width; i++)
        if (table[a * width + i] != table[b * width + i]) return false;
    return true;
}

ptrdiff_t fuse_copies(Kernels kernels) {
    ptrdiff_t d = kernels.columns, kept = 0;
    size_t size = 16;
    while (size < 4 * (size_t)kernels.count) size *= 2;
    int32_t *slots = malloc(size * sizeof *slots);
    if (!slots) return OUT_OF_MEMORY;
    memset(slots, -1, size * sizeof *slots);

    for (ptrdiff_t i = 0; i < kernels.count; i++) {
        size_t slot = hash_of(kernels.means + i * d, d) & (size - 1);
        while (slots[slot] >= 0 && !(same_row(kernels.means, d, slots[slot], i) &&
                                     same_row(kernels.covariances, d * d, slots[slot], i)))
            slot = (slot + 1) & (size - 1);
        if (slots[slot] >= 0) {
            kernels.weights[slots[slot]] += kernels.weights[i];
        } else {
            move_kernel(kernels, i, kept);
            slots[slot] = (int32_t)kept++;
        }
    }
    free(slots);
    return kept;
}
