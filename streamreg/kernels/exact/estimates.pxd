cimport cython
from libc.math cimport NAN, fabs, sqrt

from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.exact.solver cimport Solver
from streamreg.kernels.exact.squared cimport OFFSET, SCALE, WEIGHT, SquaredMoments
from streamreg.kernels.base.vectors cimport copy, doubles

cdef double ROUNDINGS


@cython.final
cdef class Estimates:
    cdef Py_ssize_t features, rank
    cdef Solver solver
    cdef Factor state, system
    cdef object data
    cdef double *coef
    cdef double *origin
    cdef double *deviation
    cdef double *solved
    cdef double *dependence

    cdef void read(self, Factor state) except *
    @cython.locals(rank=Py_ssize_t)
    cdef void find_rank(self, Factor state) except *
    cdef void write_coefficients(self, double *out) noexcept
    cdef double value_at(self, const double *point) noexcept
    cdef void deviate(self, const double *point) noexcept
    cdef double distance(self) noexcept
    cdef inline double whiten(self, Py_ssize_t first) noexcept
    cdef double find_dependence(self, Py_ssize_t j) noexcept
    cdef bint is_determined(self) noexcept
    cdef double df_resid(self) noexcept
    cdef double sigma2(self) noexcept
    cdef void write_errors(self, const double *coefficients, double *out) noexcept
    cdef double variance(self, double level, double distance) noexcept
    cdef double sandwich(self, SquaredMoments squared, double level, double distance) noexcept
    cdef double r2(self) noexcept
