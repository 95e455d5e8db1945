/* The Python face of the loops: borrow the arrays, check their shapes, and release the GIL. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "loops.h"

#define ANY (-1)
#define MOST_ARRAYS 6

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

/* The doubles of an array of the given shape. Lengths given as ANY are filled in. */
static double *borrow(Loan *loan, PyObject *array, int access, int rank, ptrdiff_t *shape) {
    Py_buffer *view = &loan->views[loan->count];
    int flags = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | access;
    if (loan->failed || PyObject_GetBuffer(array, view, flags)) {
        loan->failed = true;
        return NULL;
    }
    loan->count++;
    require(loan, strcmp(view->format, "d") == 0 && (uintptr_t)view->buf % sizeof(double) == 0,
            "an array is not of aligned float64");
    require(loan, view->ndim == rank, "an array has the wrong number of dimensions");
    for (int axis = 0; axis < rank && !loan->failed; axis++) {
        if (shape[axis] == ANY) shape[axis] = view->shape[axis];
        require(loan, shape[axis] == view->shape[axis], "the arrays' shapes do not match");
    }
    return view->buf;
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

static Kernels borrow_kernels(Loan *loan, PyObject *const arrays[3]) {
    Rows rows = borrow_rows(loan, arrays[1], arrays[0], PyBUF_WRITABLE);
    ptrdiff_t shape[] = {rows.count, rows.columns, rows.columns};
    double *covariances = borrow(loan, arrays[2], PyBUF_WRITABLE, 3, shape);
    require(loan, rows.weights && rows.count <= MOST_KERNELS, "no weights, or too many kernels");
    return (Kernels){rows.count, rows.columns, rows.weights, rows.values, covariances};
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
    Kernels kernels = borrow_kernels(&loan, arrays);
    RETURN_RESULT(loan, fuse_copies(kernels));
}

static PyObject *py_place(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *means, *weights, *out_array;
    int balanced;
    if (!PyArg_ParseTuple(args, "OOpO", &means, &weights, &balanced, &out_array)) return NULL;
    Loan loan = {0};
    Rows centres = borrow_rows(&loan, means, weights, PyBUF_SIMPLE);
    ptrdiff_t shape[] = {centres.columns, centres.count};
    double *out = borrow(&loan, out_array, PyBUF_WRITABLE, 2, shape);
    RETURN_RESULT(loan, place(centres, balanced, out));
}

static PyObject *py_merge_cheapest(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *arrays[3], *positions_array;
    Py_ssize_t limit;
    int weighted;
    if (!PyArg_ParseTuple(args, "(OOO)Onp", arrays, arrays + 1, arrays + 2, &positions_array,
                          &limit, &weighted))
        return NULL;
    Loan loan = {0};
    Kernels kernels = borrow_kernels(&loan, arrays);
    ptrdiff_t shape[] = {kernels.columns, kernels.count};
    double *positions = borrow(&loan, positions_array, PyBUF_SIMPLE, 2, shape);
    require(&loan, limit >= 1, "the limit must be at least 1");
    RETURN_RESULT(loan, merge_cheapest(kernels, positions, limit, weighted));
}

static PyObject *py_split_rows(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *values, *weights, *arrays[3];
    if (!PyArg_ParseTuple(args, "OO(OOO)", &values, &weights, arrays, arrays + 1, arrays + 2))
        return NULL;
    Loan loan = {0};
    Rows rows = borrow_rows(&loan, values, weights, PyBUF_SIMPLE);
    Kernels out = borrow_kernels(&loan, arrays);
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

static PyMethodDef methods[] = {
    {"fuse_copies", py_fuse_copies, METH_VARARGS, NULL},
    {"place", py_place, METH_VARARGS, NULL},
    {"merge_cheapest", py_merge_cheapest, METH_VARARGS, NULL},
    {"split_rows", py_split_rows, METH_VARARGS, NULL},
    {"log_density", py_log_density, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "dkde_node._density.kernels._native",
    .m_doc = "The compiled twins of the functions in numpy_loops.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
