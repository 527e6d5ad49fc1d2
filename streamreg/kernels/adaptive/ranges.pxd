cimport cython
from libc.math cimport fabs

from streamreg.kernels.base.vectors cimport doubles

cdef enum:
    ORIGIN, LOW, HIGH, UNIT, MOVES, LAST_FAR, RECENT_LOW, RECENT_HIGH, DUE, PERIOD, PATIENCE, RECORD

cdef enum:
    STEADY, OPENED, WIDENED, COLLAPSED

cdef double TRUSTED, ESTABLISHED, FAR, FIRST_PERIOD, COLLAPSE, ROUNDING, LEAST_MOVE


@cython.final
cdef class Ranges:
    cdef object data
    cdef double *records
    cdef bint novel

    cdef void resize(self, Py_ssize_t features) except *
    cdef void start(self, Py_ssize_t j, double value) noexcept
    cdef bint is_trusted(self, Py_ssize_t j) noexcept
    @cython.locals(alone=bint)
    cdef bint is_stray(self, Py_ssize_t j, double value) noexcept
    cdef int observe(self, Py_ssize_t j, double value) noexcept
    cdef bint has_collapsed(self, double *record, double value) noexcept
