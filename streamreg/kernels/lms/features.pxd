cimport cython

from streamreg.kernels.base.vectors cimport prefetch
from streamreg.kernels.base.vectors cimport aligned_zeros, doubles


@cython.final
cdef class Features:
    cdef object data
    cdef double *coef
    cdef double *mean
    cdef double *spread
    cdef double *seen
    cdef double *gain
    cdef double *stamp
    cdef double *pull
    cdef double *run
    cdef double *mark
    cdef double *offset
    cdef double *scaled

    @cython.locals(capacity=Py_ssize_t)
    cdef void reserve(self, Py_ssize_t count) except *
    cdef void fetch(self, const Py_ssize_t *slots, Py_ssize_t size) noexcept
