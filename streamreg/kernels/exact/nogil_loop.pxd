cimport cython

from streamreg.kernels.exact.categories cimport Categories
from streamreg.kernels.exact.rls cimport Exact
from streamreg.kernels.exact.factor cimport NARROW, Factor
from streamreg.kernels.exact.row_groups cimport GROUP, RowGroup
from streamreg.kernels.exact.segments cimport Segments
from streamreg.kernels.base.vectors cimport copy, doubles

cdef enum:
    STRETCH = 128


@cython.locals(exact=Exact)
cpdef bint runs_without_gil(object learner) except -1
cpdef bint takes_groups(Exact learner) except -1


@cython.final
cdef class NogilLoop:
    cdef Exact learner
    cdef Categories categories
    cdef Factor state, ridge, source, state_before, source_before
    cdef RowGroup group, state_group
    cdef const double[:, :] values, y
    cdef const double[:] w
    cdef const Py_ssize_t[::1] slots
    cdef double[:, ::1] predictions
    cdef bint weighted, in_order
    cdef Py_ssize_t rows, features
    cdef Segments segments
    cdef long long learned
    cdef double decay, tick
    cdef object point_data
    cdef double *point

    @cython.locals(i=Py_ssize_t, k=Py_ssize_t, singly=Py_ssize_t, count=Py_ssize_t, due=cython.longlong)
    cpdef void run(
        self,
        const double[:, :] values,
        const Py_ssize_t[::1] slots,
        const double[:, :] y,
        const double[:] w,
        double[:, ::1] predictions,
    ) except *
    cdef inline double load(self, Py_ssize_t i) noexcept nogil
    cdef bint add_stretch(self, Py_ssize_t first, Py_ssize_t count) noexcept nogil
    cdef bint add_group(self, Py_ssize_t first) noexcept nogil
    cdef bint meets_unseen(self) noexcept nogil
    cdef long long cut(self, Py_ssize_t rows) noexcept nogil
    cdef bint needs_solve(self) noexcept nogil
    cdef double add(self, double weight, Py_ssize_t target) noexcept nogil
    cpdef Py_ssize_t hand_back(self) except -1
