cimport cython
from libc.math cimport copysign, exp2

from streamreg.kernels.base.clock cimport Clock
from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.keyed.index cimport KeyIndex
from streamreg.kernels.keyed.store cimport expect_record
from streamreg.kernels.base.vectors cimport clear, doubles, prefetch

cdef enum:
    WEIGHT = 0
    ROWS = 1
    MEANS = 2

cdef double TINY, CARRY_UNIT, MOST_CARRY


@cython.final
cdef class KeyMeans:
    cdef readonly Py_ssize_t size, width, fading_from, scatter_from
    cdef readonly bint fading, with_scatter
    cdef public KeyIndex index
    cdef readonly Factor key
    cdef Clock clock
    cdef object record_data, carry_data, group_data, lent
    cdef double[:, ::1] groups
    cdef short[:, ::1] carries
    cdef double *records
    cdef double *record
    cdef Py_ssize_t loaded
    cdef double faded
    cdef readonly double scatter_bytes

    cdef void expect(self, Py_ssize_t slot) noexcept nogil
    @cython.locals(low=cython.p_short)
    cdef bint load(self, Py_ssize_t slot, double tick) noexcept nogil
    @cython.locals(low=cython.p_short, shares=bint)
    cdef void store(self, double tick, double rows, double weight, const double *scatter) noexcept nogil
    cdef double *squared(self) noexcept nogil
    cdef void reclaim(self) except *
