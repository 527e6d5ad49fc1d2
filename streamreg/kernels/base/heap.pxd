cimport cython
from libc.math cimport INFINITY

from streamreg.kernels.base.vectors cimport copy, doubles


@cython.final
cdef class Heap:
    cdef readonly Py_ssize_t count, capacity
    cdef Py_ssize_t width
    cdef object data
    cdef double *start
    cdef double *changed

    cdef double *at(self, Py_ssize_t node) noexcept nogil
    cdef double least(self) noexcept nogil
    cdef double *push(self, double key) except NULL
    cdef void pop(self) noexcept
    cdef void touch(self, Py_ssize_t node) noexcept
    cdef void reserve(self, Py_ssize_t capacity) except *
