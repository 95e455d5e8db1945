/* Cut a batch of rows into cells, and make a kernel of each.
 *
 * The cell that would be dearest to merge is halved across its widest column, again and again: the
 * balanced cost, run from the top down. It takes about rows · log(cells) steps in any order of
 * rows, gives an outlier a cell of its own, and never cuts a cell of equal rows.
 */
#include "scale.h"

#define SAMPLE 128 /* rows from which a column's scale is taken */
#define UNCUTTABLE (-1.0)
#define STEP 8

typedef struct {
    ptrdiff_t start, end; /* its rows */
    double weight, cost;
    ptrdiff_t column; /* where to cut: values up to `cut` go left */
    double cut;
} Cell;

typedef struct {
    Rows rows; /* a copy, stored by column, in which each cell's rows lie together */
    Scale *scales;
    double stretch;  /* rank_span for each unit of weight */
    int32_t *strays; /* rows on the wrong side of a cut */
    Cell *cells;     /* a heap, the dearest first */
    ptrdiff_t count;
} Tree;

static double *column_of(Rows rows, ptrdiff_t column) { return rows.values + column * rows.count; }

VECTORISED static void find_range(const double *values, ptrdiff_t count, double *low,
                                  double *high) {
    double lows[STEP], highs[STEP];
    for (int k = 0; k < STEP; k++) lows[k] = highs[k] = values[0];
    ptrdiff_t i = 0;
    for (; i + STEP <= count; i += STEP) {
#pragma GCC unroll 1 /* unrolled, the loop would stay scalar */
        for (int k = 0; k < STEP; k++) {
            lows[k] = lesser(values[i + k], lows[k]);
            highs[k] = greater(values[i + k], highs[k]);
        }
    }
    double least = values[0], most = values[0];
    for (int k = 0; k < STEP; k++) least = lesser(lows[k], least), most = greater(highs[k], most);
    for (; i < count; i++) least = lesser(values[i], least), most = greater(values[i], most);
    *low = least;
    *high = most;
}

static Scale sampled_scale(Rows rows, ptrdiff_t column) {
    const double *values = column_of(rows, column);
    Entry entries[2 * SAMPLE];
    for (uint32_t k = 0; k < SAMPLE; k++) {
        /* Steps of the golden ratio, which no period in the data can match. */
        ptrdiff_t i = (ptrdiff_t)((uint64_t)(k * 2654435761u) * rows.count >> 32);
        entries[k] = (Entry){values[i], weight_of(rows, i), i};
    }
    Scale scale = scale_of(entries, SAMPLE);
    if (scale.spread != 0) return scale;

    /* Nearly all rows hold one value, so the spread comes from the first that do not. */
    ptrdiff_t found = 0;
    entries[found++] = (Entry){scale.centre, SAMPLE, 0};
    for (ptrdiff_t i = 0; i < rows.count && found < SAMPLE; i++)
        if (values[i] != scale.centre) entries[found++] = (Entry){values[i], 1, i};
    return scale_of(entries, found);
}

static Cell make_cell(const Tree *tree, ptrdiff_t start, ptrdiff_t end) {
    Rows rows = tree->rows;
    Cell cell = {start, end, rows.weights ? 0 : (double)(end - start), UNCUTTABLE, 0, 0};
    for (ptrdiff_t i = start; rows.weights && i < end; i++) cell.weight += rows.weights[i];

    double widest = -1, middle = 0, low = 0, high = 0;
    for (ptrdiff_t c = 0; c < rows.columns && end - start > 1; c++) {
        double least, most;
        find_range(column_of(rows, c) + start, end - start, &least, &most);
        if (least == most) continue;
        double from = compressed(standardised(tree->scales[c], least));
        double to = compressed(standardised(tree->scales[c], most));
        if (to - from > widest) {
            widest = to - from, middle = (from + to) / 2;
            cell.column = c, low = least, high = most;
        }
    }
    if (widest < 0) return cell;

    Scale scale = tree->scales[cell.column];
    cell.cut = scale.centre + scale.spread * KNEE * sinh(middle / KNEE);
    if (!(low <= cell.cut && cell.cut < high)) cell.cut = (low + high) / 2; /* lost to rounding */
    if (cell.cut == high) cell.cut = low;
    double width = widest + tree->stretch * cell.weight;
    if (rows.columns == 1) { /* the cells lie in order, so a row's place is its rank */
        double first = start + 0.5, last = end - 0.5;
        width += quantile_offset(scale, high, last, rows.count - last) -
                 quantile_offset(scale, low, first, rows.count - first);
    }
    double cube = width * width * width;
    cell.cost = cell.weight * cube * cube;
    return cell;
}

static void push(Tree *tree, Cell cell) {
    ptrdiff_t at = tree->count++;
    for (; at > 0 && tree->cells[(at - 1) / 2].cost < cell.cost; at = (at - 1) / 2)
        tree->cells[at] = tree->cells[(at - 1) / 2];
    tree->cells[at] = cell;
}

static Cell pop(Tree *tree) {
    Cell *cells = tree->cells, top = cells[0], last = cells[--tree->count];
    ptrdiff_t at = 0;
    for (ptrdiff_t child = 1; child < tree->count; at = child, child = 2 * at + 1) {
        child += child + 1 < tree->count && cells[child + 1].cost > cells[child].cost;
        if (cells[child].cost <= last.cost) break;
        cells[at] = cells[child];
    }
    cells[at] = last;
    return top;
}

static inline void swap_pairs(double *values, const int32_t *a, const int32_t *b, ptrdiff_t count) {
    for (ptrdiff_t k = 0; k < count; k++) {
        double held = values[a[k]];
        values[a[k]] = values[b[k]];
        values[b[k]] = held;
    }
}

/* Move the rows that go left to the front, with no branch on the values. Returns where they end. */
VECTORISED static ptrdiff_t partition(const Tree *tree, const Cell *cell) {
    Rows rows = tree->rows;
    const double *values = column_of(rows, cell->column), cut = cell->cut;
    ptrdiff_t start = cell->start, end = cell->end, middle = start, found = 0;
    int32_t *strays = tree->strays;
    for (ptrdiff_t i = start; i < end; i++) middle += values[i] <= cut;
    for (ptrdiff_t i = start; i < middle; i++) {
        strays[found] = (int32_t)i;
        found += !(values[i] <= cut);
    }
    ptrdiff_t pairs = found;
    for (ptrdiff_t i = middle; i < end; i++) {
        strays[found] = (int32_t)i;
        found += values[i] <= cut;
    }
    for (ptrdiff_t c = 0; c < rows.columns; c++)
        swap_pairs(column_of(rows, c), strays, strays + pairs, pairs);
    if (rows.weights) swap_pairs(rows.weights, strays, strays + pairs, pairs);
    return middle;
}

/* Moments about the heaviest row, so that equal values give themselves and a variance of 0.
 * The cell's rows are left as offsets from their mean. */
static void pool(Rows rows, Cell cell, double *mean, double *covariance) {
    ptrdiff_t d = rows.columns, anchor = cell.start;
    for (ptrdiff_t i = cell.start; rows.weights && i < cell.end; i++)
        if (rows.weights[i] > rows.weights[anchor]) anchor = i;
    for (ptrdiff_t i = cell.start; rows.weights && i < cell.end; i++)
        rows.weights[i] /= cell.weight;
    double total = rows.weights ? 1 : cell.weight;

    for (ptrdiff_t r = 0; r < d; r++) {
        double *x = column_of(rows, r), origin = x[anchor], shift = 0, squares = 0;
        for (ptrdiff_t i = cell.start; i < cell.end; i++)
            shift += weight_of(rows, i) * (x[i] - origin);
        shift /= total;
        mean[r] = origin + shift;
        for (ptrdiff_t i = cell.start; i < cell.end; i++) {
            x[i] = (x[i] - origin) - shift;
            squares += weight_of(rows, i) * x[i] * x[i];
        }
        covariance[r * d + r] = squares / total;
        for (ptrdiff_t c = 0; c < r; c++) {
            double *y = column_of(rows, c), sum = 0;
            bool both_vary = squares != 0 && covariance[c * d + c] != 0; /* flags seldom do */
            for (ptrdiff_t i = cell.start; both_vary && i < cell.end; i++)
                sum += weight_of(rows, i) * x[i] * y[i];
            covariance[r * d + c] = covariance[c * d + r] = sum / total;
        }
    }
}

static void grow(Tree *tree, Rows rows, ptrdiff_t limit) {
    double total = 0;
    for (ptrdiff_t i = 0; i < rows.count; i++) {
        for (ptrdiff_t c = 0; c < rows.columns; c++)
            column_of(tree->rows, c)[i] = rows.values[i * rows.columns + c];
        if (rows.weights) tree->rows.weights[i] = rows.weights[i];
        total += weight_of(rows, i);
    }
    tree->stretch = rank_span(rows.columns) / knee_factor(rows.columns) / total;
    for (ptrdiff_t c = 0; c < rows.columns; c++) {
        tree->scales[c] = sampled_scale(tree->rows, c);
        tree->scales[c].spread *= knee_factor(rows.columns);
    }

    push(tree, make_cell(tree, 0, rows.count));
    while (tree->count < limit && tree->cells[0].cost != UNCUTTABLE) {
        Cell cell = pop(tree);
        ptrdiff_t middle = partition(tree, &cell);
        if (cell.start < middle && middle < cell.end) {
            push(tree, make_cell(tree, cell.start, middle));
            push(tree, make_cell(tree, middle, cell.end));
        } else { /* only values that are not finite get here */
            cell.cost = UNCUTTABLE;
            push(tree, cell);
        }
    }
}

ptrdiff_t split_rows(Rows rows, Kernels out) {
    ptrdiff_t n = rows.count, d = rows.columns, result = OUT_OF_MEMORY;
    double *copy = malloc(n * (d + (rows.weights != NULL)) * sizeof *copy);
    Tree tree = {
        .scales = malloc(d * sizeof(Scale)),
        .strays = malloc(n * sizeof(int32_t)),
        .cells = malloc(out.count * sizeof(Cell)),
    };
    if (copy && tree.scales && tree.strays && tree.cells) {
        tree.rows = (Rows){n, d, copy, rows.weights ? copy + n * d : NULL};
        grow(&tree, rows, out.count);
        for (ptrdiff_t k = 0; k < tree.count; k++) {
            out.weights[k] = tree.cells[k].weight;
            pool(tree.rows, tree.cells[k], out.means + k * d, out.covariances + k * d * d);
        }
        result = tree.count;
    }
    free(copy);
    free(tree.scales);
    free(tree.strays);
    free(tree.cells);
    return result;
}
