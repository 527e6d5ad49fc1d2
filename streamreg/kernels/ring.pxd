cimport cython

from streamreg.kernels.vectors cimport copy, doubles


@cython.final
cdef class Ring:
    cdef readonly Py_ssize_t width, head, tail, limit
    cdef Py_ssize_t mask, latest
    cdef object data
    cdef double *start

    cdef double *at(self, Py_ssize_t position) noexcept nogil
    cdef Py_ssize_t expired(self, double horizon) noexcept nogil
    cdef void check_room(self, double horizon) except *
    cdef Py_ssize_t insert(self, double key) except -1
    cdef double *slide(self, double horizon, double key) except NULL
    cdef void grow(self) except *
    cdef void keep(self, object data) except *
