cimport cython

from streamreg.kernels.base.vectors cimport LINE, Unshared, aligned_zeros, copy, doubles
from streamreg.kernels.exact.factor cimport Factor

cdef enum:
    GROUP = 8

cdef extern from *:
    """
    #ifdef __PYX_HAVE__streamreg__kernels__exact__row_groups
    WIDEST int rotate_group(void *);
    #endif
    """


@cython.final
cdef class RowGroup:
    cdef Factor factor
    cdef object data
    cdef double *entries
    cdef Py_ssize_t gap
    cdef double[GROUP] weights, lightness, references, means, carries, explained

    cdef bint take(self, Py_ssize_t row, const double *point, double weight) noexcept nogil
    cdef bint rotate(self) noexcept nogil
    cdef double prediction(self, Py_ssize_t row) noexcept nogil
    @cython.locals(usual=bint)
    cdef bint rotate_at(self, Py_ssize_t i) noexcept nogil
    cdef bint rotate_all(self) noexcept nogil
    cdef bint passes_closed(self, Py_ssize_t i) noexcept nogil


cdef bint rotate_group "rotate_group"(void *group) noexcept nogil
cdef void turn_four(
    Unshared row, Unshared a, Unshared b, Unshared c, Unshared d,
    const double *entry, const double *s, Py_ssize_t count,
) noexcept nogil
