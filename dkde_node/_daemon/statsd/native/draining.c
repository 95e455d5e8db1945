/* Read datagrams without the GIL. draining.py has the twin, and says what the arguments mean.
 *
 * A Python thread needs the GIL again after each datagram. While another thread computes, that
 * takes a millisecond each time, and the socket's buffer overflows.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <time.h>

#define LARGEST_DATAGRAM 65536

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

/* The bytes that were written, or else the negative of an error's number. */
static Py_ssize_t drain(int socket, int stop, char *buffer, Py_ssize_t size, double gather_s,
                        double nap_s) {
    struct pollfd both[] = {{.fd = stop, .events = POLLIN}, {.fd = socket, .events = POLLIN}};
    if (poll(both, 2, -1) < 0 && errno != EINTR) return -errno;
    Py_ssize_t used = 0;
    for (double until = now_s() + gather_s;;) {
        bool is_last = both[0].revents || now_s() >= until, got_any = false;
        while (size - used > LARGEST_DATAGRAM) {
            ssize_t got = recv(socket, buffer + used, LARGEST_DATAGRAM, MSG_DONTWAIT);
            if (got < 0 && (errno == EAGAIN || errno == EWOULDBLOCK || errno == EINTR)) break;
            if (got < 0) return used ? used : -errno;
            used += got;
            buffer[used++] = '\n';
            got_any = true;
        }
        if (is_last || size - used <= LARGEST_DATAGRAM) return used;
        double wait_s = got_any ? nap_s : until - now_s();
        poll(both, got_any ? 1 : 2, wait_s > 0 ? (int)ceil(1000 * wait_s) : 0);
    }
}

static PyObject *py_drain(PyObject *Py_UNUSED(module), PyObject *args) {
    int socket, stop;
    Py_buffer buffer;
    double gather_s, nap_s;
    if (!PyArg_ParseTuple(args, "iiw*dd", &socket, &stop, &buffer, &gather_s, &nap_s)) return NULL;
    PyThreadState *state = PyEval_SaveThread();
    Py_ssize_t used = drain(socket, stop, buffer.buf, buffer.len, gather_s, nap_s);
    PyEval_RestoreThread(state);
    PyBuffer_Release(&buffer);
    if (used >= 0) return PyLong_FromSsize_t(used);
    errno = (int)-used;
    return PyErr_SetFromErrno(PyExc_OSError);
}

static PyMethodDef methods[] = {{"drain", py_drain, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "dkde_node._daemon.statsd._native",
    .m_doc = "The compiled twin of draining.drain.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
