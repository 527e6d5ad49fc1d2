cimport cython

from streamreg.kernels.exact.rls cimport Exact
from streamreg.kernels.base.learner cimport Learner
from streamreg.kernels.keyed.packing cimport HEAD, Packing
from streamreg.kernels.base.vectors cimport LINE, doubles, prefetch

cdef double FIRST_ROW_WAITS


cdef class LearnerStore:
    cdef readonly Py_ssize_t features, targets, key_bytes, row_bytes, window_rows
    cdef public long long too_old
    cdef object make

    cpdef Learner take(self, Py_ssize_t slot)
    cpdef void put(self, Py_ssize_t slot) noexcept
    cpdef void clear(self, Py_ssize_t slot) except *
    cdef void expect(self, Py_ssize_t slot) noexcept


cdef class UnpackedStore(LearnerStore):
    cdef list learners
    cdef dict sizes
    cdef Py_ssize_t taken_rows
    cdef bint windows_in_time

    @cython.locals(learner=Learner)
    cpdef Learner take(self, Py_ssize_t slot)
    cpdef void put(self, Py_ssize_t slot) noexcept
    cdef Py_ssize_t rows_of(self, object learner) noexcept


cdef class PackedStore(LearnerStore):
    cdef Exact work
    cdef Packing packing
    cdef object records, blank, filled, lent
    cdef dict clocks
    cdef double *start
    cdef Py_ssize_t count, width, loaded

    cpdef Learner take(self, Py_ssize_t slot)
    cpdef void put(self, Py_ssize_t slot) noexcept
    cdef void expect(self, Py_ssize_t slot) noexcept
    @cython.final
    cdef bint holds_first_row(self) except -1
    @cython.final
    cdef void recall_first_row(self, double t) except *
    @cython.final
    cdef inline void store(self, double *record) noexcept


cdef void expect_record(const double *record, Py_ssize_t width) noexcept nogil
