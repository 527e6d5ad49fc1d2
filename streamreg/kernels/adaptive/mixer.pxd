cimport cython
from libc.math cimport exp, fabs

from streamreg.kernels.adaptive.kalman cimport LANES

cdef double SIZE_RATE, TINY


@cython.final
cdef class Mixer:
    cdef double rate, memory, lead, favour, rows, least
    cdef Py_ssize_t leader
    cdef double[8] losses, sizes, weights, standing

    cdef double mix(self, const double *values) noexcept
    @cython.locals(sudden=bint)
    cdef void update(self, const double *errors, double root_weight, double scale, double pace) noexcept
    cdef void weigh(self) noexcept
