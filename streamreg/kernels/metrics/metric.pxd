cimport cython
from libc.math cimport NAN, fabs, log1p, sqrt

from streamreg.kernels.base.clock cimport Clock
from streamreg.kernels.base.lock cimport CHANGE, READ, Locked
from streamreg.kernels.metrics.tally cimport COUNT, TERMS, TICK, WEIGHT, Tally, r_squared
from streamreg.kernels.base.values cimport read_number, read_time, read_weight
from streamreg.kernels.base.vectors cimport dot, doubles

cdef enum:
    SQUARED, ABSOLUTE, SQUARED_LOG, SQUARED_RELATIVE, RELATIVE, SYMMETRIC

cdef object UNIT
cdef Py_ssize_t GROUP
cdef int AVERAGE, ROOT, SUM, R_SQUARED


cdef class RowMetric(Locked):
    cdef readonly Tally _tally
    cdef int _term, _summary
    cdef public long long skipped

    @cython.final
    cdef double _value(self) except? -1
    @cython.locals(kept=Py_ssize_t, skipped=Py_ssize_t)
    cdef Py_ssize_t _drop_uncounted(
        self, double *targets, double *weights, double *terms, Py_ssize_t size
    ) noexcept
    @cython.locals(size=Py_ssize_t)
    cdef void _add_groups(
        self, const double[:] y, const double[:] predicted, const double[:] w
    ) except *
    @cython.final
    cdef inline int _add(self, double y, double predicted, double w, double t) except -1
    @cython.final
    cdef int _add_under_lock(self, double y, double predicted, double w, double t) except -1
    cpdef void _add_rows(
        self, const double[:] y, const double[:] predicted, const double[:] w, const double[:] t
    ) except *


cdef double measure(int term, double y, double predicted) noexcept
