cimport cython

from streamreg.kernels.base.vectors cimport clear, doubles, indices


@cython.final
cdef class Row:
    cdef Py_ssize_t size, capacity
    cdef bint in_order
    cdef double *values
    cdef Py_ssize_t *slots
    cdef double *targets
    cdef double *predictions
    cdef double w, t
    cdef object value_data, slot_data, target_data

    cdef void reserve(self, Py_ssize_t capacity) except *
    cdef void reserve_targets(self, Py_ssize_t count) except *
    cdef void scatter(self, double *dense, Py_ssize_t width) noexcept nogil
