/* The Python face of the loops: borrow the arrays, check their shapes, and release the GIL. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "compact.h"
#include "loops.h"
#include "tabulating.h"

#define ANY (-1)
#define MOST_ARRAYS 16

/* The arrays that one call has borrowed. After a failure, further borrowing does nothing. */
typedef struct {
    Py_buffer views[MOST_ARRAYS];
    int count;
    bool failed;
} Loan;

static void require(Loan *loan, bool condition, const char *message) {
    if (loan->failed || condition) return;
    PyErr_SetString(PyExc_ValueError, message);
    loan->failed = true;
}

/* The items of an array of the given shape, whose format is one of the letters in `formats`.
 * Lengths given as ANY are filled in. */
static void *borrow_as(Loan *loan, PyObject *array, const char *formats, int access, int rank,
                       ptrdiff_t *shape) {
    Py_buffer *view = &loan->views[loan->count];
    int flags = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | access;
    if (loan->failed || PyObject_GetBuffer(array, view, flags)) {
        loan->failed = true;
        return NULL;
    }
    loan->count++;
    bool is_known = strlen(view->format) == 1 && strchr(formats, view->format[0]);
    require(loan, is_known && view->itemsize == 8 && (uintptr_t)view->buf % 8 == 0,
            "an array is not of aligned float64, or of int64 where that is due");
    require(loan, view->ndim == rank, "an array has the wrong number of dimensions");
    for (int axis = 0; axis < rank && !loan->failed; axis++) {
        if (shape[axis] == ANY) shape[axis] = view->shape[axis];
        require(loan, shape[axis] == view->shape[axis], "the arrays' shapes do not match");
    }
    return view->buf;
}

static double *borrow(Loan *loan, PyObject *array, int access, int rank, ptrdiff_t *shape) {
    return borrow_as(loan, array, "d", access, rank, shape);
}

static int64_t *borrow_integers(Loan *loan, PyObject *array, int access, ptrdiff_t *length) {
    return borrow_as(loan, array, "lq", access, 1, length);
}

static Rows borrow_rows(Loan *loan, PyObject *values, PyObject *weights, int access) {
    ptrdiff_t shape[] = {ANY, ANY};
    Rows rows = {.values = borrow(loan, values, access, 2, shape)};
    if (weights != Py_None) rows.weights = borrow(loan, weights, access, 1, shape);
    rows.count = shape[0];
    rows.columns = shape[1];
    require(loan, 1 <= rows.columns && rows.columns <= 4096, "there must be 1 to 4096 columns");
    return rows;
}

static Kernels borrow_kernels(Loan *loan, PyObject *const arrays[3], int access) {
    Rows rows = borrow_rows(loan, arrays[1], arrays[0], access);
    ptrdiff_t shape[] = {rows.count, rows.columns, rows.columns};
    double *covariances = borrow(loan, arrays[2], access, 3, shape);
    require(loan, rows.weights && rows.count <= MOST_KERNELS, "no weights, or too many kernels");
    return (Kernels){rows.count, rows.columns, rows.weights, rows.values, covariances};
}

/* To be read: three arrays of kernels, and offsets that give each series one or more of them. */
static Series borrow_series(Loan *loan, PyObject *const arrays[3], PyObject *offsets) {
    ptrdiff_t length = ANY;
    Series series = {.kernels = borrow_kernels(loan, arrays, PyBUF_SIMPLE)};
    series.offsets = borrow_integers(loan, offsets, PyBUF_SIMPLE, &length);
    series.count = length - 1;
    bool in_order = !loan->failed && length > 0 && series.offsets[0] == 0 &&
                    series.offsets[series.count] == series.kernels.count;
    for (ptrdiff_t s = 0; in_order && s < series.count; s++)
        in_order = series.offsets[s] < series.offsets[s + 1];
    require(loan, in_order, "the offsets must rise from 0 to the number of kernels");
    return series;
}

static PyObject *settle(Loan *loan, ptrdiff_t result) {
    while (loan->count) PyBuffer_Release(&loan->views[--loan->count]);
    if (loan->failed) return NULL;
    return result == OUT_OF_MEMORY ? PyErr_NoMemory() : PyLong_FromSsize_t(result);
}

/* Unless borrowing failed, make the call without the GIL. Then give the arrays back. */
#define RETURN_RESULT(loan, call)                       \
    do {                                                \
        ptrdiff_t result = 0;                           \
        if (!(loan).failed) {                           \
            PyThreadState *state = PyEval_SaveThread(); \
            result = (call);                            \
            PyEval_RestoreThread(state);                \
        }                                               \
        return settle(&(loan), result);                 \
    } while (0)

static PyObject *py_fuse_copies(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *arrays[3];
    if (!PyArg_ParseTuple(args, "(OOO)", arrays, arrays + 1, arrays + 2)) return NULL;
    Loan loan = {0};
    Kernels kernels = borrow_kernels(&loan, arrays, PyBUF_WRITABLE);
    RETURN_RESULT(loan, fuse_copies(kernels));
}

static PyObject *py_place(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *means, *weights, *out_array;
    int measure;
    if (!PyArg_ParseTuple(args, "OOiO", &means, &weights, &measure, &out_array)) return NULL;
    Loan loan = {0};
    Rows centres = borrow_rows(&loan, means, weights, PyBUF_SIMPLE);
    ptrdiff_t shape[] = {centres.columns, centres.count};
    double *out = borrow(&loan, out_array, PyBUF_WRITABLE, 2, shape);
    RETURN_RESULT(loan, place(centres, measure, out));
}

static PyObject *py_merge_cheapest(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *arrays[3], *positions_array;
    Py_ssize_t limit;
    int weighted;
    if (!PyArg_ParseTuple(args, "(OOO)Onp", arrays, arrays + 1, arrays + 2, &positions_array,
                          &limit, &weighted))
        return NULL;
    Loan loan = {0};
    Kernels kernels = borrow_kernels(&loan, arrays, PyBUF_WRITABLE);
    ptrdiff_t shape[] = {kernels.columns, kernels.count};
    double *positions = borrow(&loan, positions_array, PyBUF_SIMPLE, 2, shape);
    require(&loan, limit >= 1, "the limit must be at least 1");
    RETURN_RESULT(loan, merge_cheapest(kernels, positions, limit, weighted));
}

static PyObject *py_reduce_series(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *in[3], *offsets, *limits_array, *emphasis_array, *to[3], *out_offsets;
    int measure;
    if (!PyArg_ParseTuple(args, "(OOO)OOOi(OOO)O", in, in + 1, in + 2, &offsets, &limits_array,
                          &emphasis_array, &measure, to, to + 1, to + 2, &out_offsets))
        return NULL;
    Loan loan = {0};
    Series series = borrow_series(&loan, in, offsets), out = {.count = series.count};
    ptrdiff_t shape[] = {series.count, series.kernels.columns}, ends = series.count + 1, room = 0;
    int64_t *limits = borrow_integers(&loan, limits_array, PyBUF_SIMPLE, shape);
    double *emphasis = NULL;
    if (emphasis_array != Py_None) emphasis = borrow(&loan, emphasis_array, PyBUF_SIMPLE, 2, shape);
    out.kernels = borrow_kernels(&loan, to, PyBUF_WRITABLE);
    out.offsets = borrow_integers(&loan, out_offsets, PyBUF_WRITABLE, &ends);
    for (ptrdiff_t s = 0; s < series.count && !loan.failed; s++) {
        require(&loan, limits[s] >= 0, "a limit is negative");
        room += limits[s] > 0 && limits[s] < size_of(series, s) ? limits[s] : size_of(series, s);
    }
    require(&loan, out.kernels.count >= room && out.kernels.columns == series.kernels.columns,
            "the kernels do not fit");
    RETURN_RESULT(loan, reduce_series(series, limits, emphasis, measure, out));
}

static PyObject *py_split_rows(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *values, *weights, *arrays[3];
    if (!PyArg_ParseTuple(args, "OO(OOO)", &values, &weights, arrays, arrays + 1, arrays + 2))
        return NULL;
    Loan loan = {0};
    Rows rows = borrow_rows(&loan, values, weights, PyBUF_SIMPLE);
    Kernels out = borrow_kernels(&loan, arrays, PyBUF_WRITABLE);
    require(&loan, 1 <= rows.count && rows.count <= INT32_MAX, "no rows, or too many");
    require(&loan, out.count >= 1 && out.columns == rows.columns, "the kernels do not fit");
    RETURN_RESULT(loan, split_rows(rows, out));
}

static PyObject *py_log_density(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *table_array, *points_array, *out_array;
    if (!PyArg_ParseTuple(args, "OOO", &table_array, &points_array, &out_array)) return NULL;
    Loan loan = {0};
    Rows points = borrow_rows(&loan, points_array, Py_None, PyBUF_SIMPLE);
    ptrdiff_t d = loan.failed ? 0 : points.columns;
    ptrdiff_t shape[] = {ANY, 1 + d + d * (d + 1) / 2, LANES};
    double *table = borrow(&loan, table_array, PyBUF_SIMPLE, 3, shape);
    double *out = borrow(&loan, out_array, PyBUF_WRITABLE, 1, &points.count);
    RETURN_RESULT(loan, log_density(table, shape[0], points, out));
}

static Bytes borrow_bytes(Loan *loan, PyObject *object, int access) {
    Py_buffer *view = &loan->views[loan->count];
    loan->failed = loan->failed || PyObject_GetBuffer(object, view, access);
    if (loan->failed) return (Bytes){0};
    loan->count++;
    return (Bytes){view->buf, view->len};
}

static PyObject *py_pack_mixtures(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *arrays[3], *sizes_object, *out_object, *ends_object;
    double floor;
    if (!PyArg_ParseTuple(args, "(OOO)OdOO", arrays, arrays + 1, arrays + 2, &sizes_object, &floor,
                          &out_object, &ends_object))
        return NULL;
    Loan loan = {0};
    Kernels kernels = borrow_kernels(&loan, arrays, PyBUF_SIMPLE);
    Bytes sizes = borrow_bytes(&loan, sizes_object, PyBUF_SIMPLE);
    Bytes out = borrow_bytes(&loan, out_object, PyBUF_WRITABLE);
    Bytes ends = borrow_bytes(&loan, ends_object, PyBUF_WRITABLE);
    RETURN_RESULT(loan, pack_mixtures(kernels, sizes, floor, out, ends));
}

static PyObject *py_unpack_mixtures(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *packed_object, *sizes_object, *reach_array, *arrays[3], *ends_object;
    if (!PyArg_ParseTuple(args, "OOO(OOO)O", &packed_object, &sizes_object, &reach_array, arrays,
                          arrays + 1, arrays + 2, &ends_object))
        return NULL;
    Loan loan = {0};
    Bytes packed = borrow_bytes(&loan, packed_object, PyBUF_SIMPLE);
    Bytes sizes = borrow_bytes(&loan, sizes_object, PyBUF_SIMPLE);
    Kernels out = borrow_kernels(&loan, arrays, PyBUF_WRITABLE);
    double *reach = borrow(&loan, reach_array, PyBUF_SIMPLE, 1, &out.columns);
    Bytes ends = borrow_bytes(&loan, ends_object, PyBUF_WRITABLE);
    RETURN_RESULT(loan, unpack_mixtures(packed, sizes, reach, out, ends));
}

static ColumnOfSeries borrow_column(Loan *loan, PyObject *const arrays[6], ptrdiff_t levels) {
    ptrdiff_t kernels = ANY, pairs[] = {ANY, 2};
    ColumnOfSeries column;
    column.weights = borrow(loan, arrays[0], PyBUF_SIMPLE, 1, &kernels);
    column.means = borrow(loan, arrays[1], PyBUF_SIMPLE, 1, &kernels);
    column.variances = borrow(loan, arrays[2], PyBUF_SIMPLE, 1, &kernels);
    column.spans = borrow_as(loan, arrays[3], "lq", PyBUF_SIMPLE, 2, pairs);
    column.count = pairs[0];
    column.facts = borrow(loan, arrays[4], PyBUF_SIMPLE, 2, (ptrdiff_t[]){pairs[0], 3});
    column.quantiles = borrow(loan, arrays[5], PyBUF_WRITABLE, 2, (ptrdiff_t[]){pairs[0], levels});
    for (ptrdiff_t i = 0; i < column.count && !loan->failed; i++) {
        int64_t start = column.spans[2 * i], stop = column.spans[2 * i + 1];
        require(loan, 0 <= start && start < stop && stop <= kernels && stop - start <= MOST_KERNELS,
                "a series lies outside the kernels");
    }
    return column;
}

static PyObject *py_read_tables(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *a[6], *b[6], *levels, *normal, *out_array;
    int logarithmic;
    if (!PyArg_ParseTuple(args, "(OOOOOO)(OOOOOO)OOpO", a, a + 1, a + 2, a + 3, a + 4, a + 5, b,
                          b + 1, b + 2, b + 3, b + 4, b + 5, &levels, &normal, &logarithmic,
                          &out_array))
        return NULL;
    Loan loan = {0};
    Reading reading = {.level_count = ANY, .logarithmic = logarithmic};
    reading.levels = borrow(&loan, levels, PyBUF_SIMPLE, 1, &reading.level_count);
    reading.normal = borrow(&loan, normal, PyBUF_SIMPLE, 1, (ptrdiff_t[]){NORMAL_STEPS + 1});
    ColumnOfSeries first = borrow_column(&loan, a, reading.level_count);
    ColumnOfSeries second = borrow_column(&loan, b, reading.level_count);
    ptrdiff_t pairs = ANY;
    double *distances = borrow(&loan, out_array, PyBUF_WRITABLE, 1, &pairs);
    require(&loan, pairs <= first.count && pairs <= second.count, "an array has too many pairs");
    RETURN_RESULT(loan, read_tables(first, second, reading, pairs, distances));
}

static PyMethodDef methods[] = {
    {"pack_mixtures", py_pack_mixtures, METH_VARARGS, NULL},
    {"unpack_mixtures", py_unpack_mixtures, METH_VARARGS, NULL},
    {"fuse_copies", py_fuse_copies, METH_VARARGS, NULL},
    {"place", py_place, METH_VARARGS, NULL},
    {"merge_cheapest", py_merge_cheapest, METH_VARARGS, NULL},
    {"reduce_series", py_reduce_series, METH_VARARGS, NULL},
    {"split_rows", py_split_rows, METH_VARARGS, NULL},
    {"log_density", py_log_density, METH_VARARGS, NULL},
    {"read_tables", py_read_tables, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "dkde_node._density.kernels._native",
    .m_doc = "The compiled twins of the functions in numpy_loops.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
