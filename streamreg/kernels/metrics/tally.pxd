cimport cython
from libc.math cimport INFINITY, NAN

from streamreg.kernels.base.clock cimport Clock
from streamreg.kernels.base.ring cimport Ring
from streamreg.kernels.base.vectors cimport clear, copy, dot, doubles

cpdef enum:
    TICK = 0
    COUNT = 1
    WEIGHT = 2
    MEAN = 3
    CARRY = 4
    SPREAD = 5
    TERMS = 6


@cython.final
cdef class Tally:
    cdef readonly Clock clock
    cdef Py_ssize_t width, split, first, newer_end, subtree_room
    cdef Ring ring
    cdef object data, suffix_data, subtree_data
    cdef double *row
    cdef double *newer
    cdef double *total
    cdef double *suffixes
    cdef double *subtrees

    cdef int add(self, double y, double w, double t) except -1
    cdef bint may_run_python(self) noexcept
    cdef int add_in_time(self, double y, double w, double t) except -1
    @cython.locals(provisional=bint)
    cdef void hear(self, double y, double w, double t) except *
    cdef inline int count_row(self, double y, double w, double t) except -1
    cdef inline int slide(self, double y, double w) except -1
    cdef void forget(self) except *
    cdef void add_group(self, double *y, double *w, double *spare, Py_ssize_t size) noexcept
    cdef void describe(self, double *sums, double y, double w) noexcept
    cdef void combine(self, double *sums, const double *other) noexcept
    cdef double *sums(self) except NULL
    cdef double *late_sums(self) except NULL
    cdef double *subtree(self, Py_ssize_t node) noexcept
    cdef void fold(self) except *


cdef double r_squared(const double *sums) noexcept
