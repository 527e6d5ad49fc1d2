cimport cython
from libc.string cimport memcpy

from streamreg.kernels.exact cimport Exact
from streamreg.kernels.factor cimport TOTALS, Factor
from streamreg.kernels.learner cimport Learner
from streamreg.kernels.vectors cimport doubles, indices

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *address) noexcept nogil

cdef Py_ssize_t HEAD, LINE


cdef class Shelf:
    cdef readonly Py_ssize_t features, targets, key_bytes
    cdef object make

    cpdef Learner take(self, Py_ssize_t slot)
    cpdef void put(self, Py_ssize_t slot) noexcept
    cpdef void clear(self, Py_ssize_t slot) except *
    cdef void expect(self, Py_ssize_t slot) noexcept


cdef class ObjectShelf(Shelf):
    cdef list learners
    cdef dict sizes

    @cython.locals(learner=Learner)
    cpdef Learner take(self, Py_ssize_t slot)


cdef class PackedShelf(Shelf):
    cdef Exact work
    cdef object records, blank, filled, place_data, move_data, lent
    cdef double *start
    cdef Py_ssize_t *moves
    cdef Py_ssize_t count, width, cells, singles, pairs, loaded

    cpdef Learner take(self, Py_ssize_t slot)
    cpdef void put(self, Py_ssize_t slot) noexcept
    cdef void expect(self, Py_ssize_t slot) noexcept
    @cython.final
    cdef void unpack(self, const double *record, Factor factor) noexcept
    @cython.final
    cdef void pack(self, double *record, Factor factor) noexcept
    @cython.final
    cdef void store(self, double *record) noexcept


cdef void copy_pair(double *target, const double *source) noexcept
