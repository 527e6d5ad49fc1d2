cimport cython
from libc.string cimport memcpy

from streamreg.kernels.exact.factor cimport TOTALS, Factor
from streamreg.kernels.exact.squared cimport SquaredMoments, squared_length
from streamreg.kernels.base.vectors cimport indices

cdef enum:
    HEAD = 3


@cython.final
cdef class Packing:
    cdef Py_ssize_t length, stride, singles, pairs, squared_from
    cdef SquaredMoments squared
    cdef object places, move_data
    cdef Py_ssize_t *moves

    cdef void unpack(self, const double *record, Factor state, Factor ridge) noexcept nogil
    cdef void pack(self, double *record, Factor state, Factor ridge) noexcept nogil
    cdef void unpack_one(self, const double *record, Factor factor) noexcept nogil
    cdef void pack_one(self, double *record, Factor factor) noexcept nogil


cdef void copy_vectors(
    double *target, Py_ssize_t gap, const double *source, Py_ssize_t source_gap, Py_ssize_t size
) noexcept nogil
cdef void copy_pair(double *target, const double *source) noexcept nogil
