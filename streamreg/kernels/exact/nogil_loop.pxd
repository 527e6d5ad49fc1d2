cimport cython

from streamreg.kernels.exact.categories cimport Categories
from streamreg.kernels.exact.rls cimport Exact
from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.exact.segments cimport Segments
from streamreg.kernels.base.vectors cimport doubles


@cython.locals(exact=Exact)
cpdef bint runs_without_gil(object learner) except -1


cdef class NogilLoop:
    cdef Exact learner
    cdef Categories categories
    cdef Factor state, ridge, source
    cdef Py_ssize_t rows, features
    cdef Segments segments
    cdef long long learned
    cdef double decay, tick
    cdef object point_data
    cdef double *point

    @cython.locals(weighted=bint, i=Py_ssize_t, k=Py_ssize_t, weight=double, due=cython.longlong)
    cpdef void run(
        self,
        const double[:, :] values,
        const Py_ssize_t[::1] slots,
        const double[:, :] y,
        const double[:] w,
        double[:, ::1] predictions,
    ) except *
    @cython.final
    cdef long long cut(self, Py_ssize_t rows) noexcept nogil
    @cython.final
    cdef bint needs_solve(self) noexcept nogil
    @cython.final
    cdef double add(self, double weight, Py_ssize_t target) noexcept nogil
    cpdef Py_ssize_t hand_back(self) except -1
