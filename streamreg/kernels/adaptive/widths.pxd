cimport cython
from libc.math cimport exp, fabs, log, sqrt

from streamreg.kernels.base.vectors cimport doubles

cdef enum:
    OWN = 2

cdef double FAST_RATE, SLOW_RATE, STEP, EARLY, SETTLING, MOST_STEP, MOST_RATIO, MOST_LOG
cdef double STANDARD_ROWS, MOST_INPUT, MOST_MOVE, OFFSET


@cython.final
cdef class Widths:
    cdef object data
    cdef Py_ssize_t inputs
    cdef double *slopes
    cdef double *means
    cdef double *variances
    cdef double *moves
    cdef double *z
    cdef double rows, fast, slow, size, usual_ratio

    cdef void resize(self, Py_ssize_t features) except *
    cdef double factor(self, const double *point, double prediction) noexcept
    cdef void learn(self, double error, double factor, double target, double age, bint steady) noexcept
    cdef void descend(self, double ratio) noexcept
