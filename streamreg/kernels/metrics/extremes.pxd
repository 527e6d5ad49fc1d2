cimport cython
from libc.math cimport INFINITY, fabs

from streamreg.kernels.base.vectors cimport doubles, indices

cdef enum:
    VALUE, COUNT, RUNS, LAST_ROW, PART, OFFSET, ENTRY

cdef enum:
    SIZE, PREVIOUS, MOVES, CENTRE, DEVIATIONS, MEASURED, HEADER

cdef enum:
    HALF = 8
    KEPT = 16
    RECORD = HEADER + KEPT * ENTRY
    FIRST_ROWS = 2048
    STRIDE = 31


@cython.final
cdef class Extremes:
    cdef readonly object data
    cdef public Py_ssize_t rows
    cdef Py_ssize_t columns, features, targets
    cdef object scratch, unusual_array
    cdef double *records
    cdef double *lows
    cdef double *highs
    cdef double *row
    cdef Py_ssize_t *unusual
    cdef Py_ssize_t unusual_count
    cdef const double[:, :] x
    cdef const double[:, :] y
    cdef const double[:, :] w
    cdef const long long[:] parts
    cdef const long long[:] offsets

    @cython.locals(i=Py_ssize_t, k=Py_ssize_t)
    cpdef Py_ssize_t advance(self, Py_ssize_t start, Py_ssize_t stop) noexcept
    @cython.locals(j=Py_ssize_t, k=Py_ssize_t)
    cpdef list doubtful(self)
    @cython.locals(j=Py_ssize_t, k=Py_ssize_t, record="double *")
    cpdef list outlying(self)
    @cython.locals(j=Py_ssize_t, k=Py_ssize_t, phase=Py_ssize_t)
    cpdef void admit(self, Py_ssize_t i) noexcept
    @cython.locals(j=Py_ssize_t, k=Py_ssize_t)
    cdef bint all_in_bands(self, Py_ssize_t start, Py_ssize_t rows) noexcept
    @cython.locals(j=Py_ssize_t, count=Py_ssize_t)
    cdef void read(self, Py_ssize_t i) noexcept
    @cython.locals(size=Py_ssize_t, place=Py_ssize_t, count=Py_ssize_t)
    cdef bint is_doubtful(self, Py_ssize_t j) noexcept
    @cython.locals(size=Py_ssize_t, place=Py_ssize_t, k=Py_ssize_t)
    cdef void note(self, Py_ssize_t j, Py_ssize_t i) noexcept
    cdef void measure(self, Py_ssize_t j, double rows) noexcept
    cdef void set_bands(self) noexcept
    @cython.locals(first=Py_ssize_t, last=Py_ssize_t)
    cdef void set_band(self, Py_ssize_t j) noexcept


@cython.locals(i=Py_ssize_t, outside=int)
cdef bint leaves_band(
    const double[:, :] block, Py_ssize_t start, Py_ssize_t rows, Py_ssize_t j, double low, double high
) noexcept
@cython.locals(size=Py_ssize_t)
cdef bint is_outlying(double *record, double value) noexcept
@cython.locals(place=Py_ssize_t)
cdef Py_ssize_t place_of(double *entries, Py_ssize_t size, double value) noexcept
