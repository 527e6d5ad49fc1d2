cimport cython

from streamreg.kernels.base.heap cimport Heap
from streamreg.kernels.base.vectors cimport copy, doubles

cdef Py_ssize_t MOST_OVERTAKEN, LEAST_ROOM


@cython.final
cdef class Ring:
    cdef readonly Py_ssize_t width, head, tail, limit
    cdef readonly Heap late
    cdef Py_ssize_t mask, latest
    cdef object data
    cdef double *start

    cdef double *at(self, Py_ssize_t position) noexcept nogil
    cpdef Py_ssize_t count(self) noexcept
    cdef Py_ssize_t expired(self, double horizon) noexcept nogil
    cdef void drop(self, double horizon) noexcept
    cdef void check_room(self, double horizon) except *
    cdef double *insert(self, double key) except NULL
    cdef void settle(self) except *
    cdef void reserve(self, Py_ssize_t rows) except *
