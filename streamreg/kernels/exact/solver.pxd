cimport cython
from libc.math cimport sqrt

from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.exact.gcv cimport Gcv
from streamreg.kernels.exact.lasso cimport Lasso
from streamreg.kernels.base.vectors cimport doubles


@cython.final
cdef class Solver:
    cdef readonly bint fit_intercept, standardize, is_plain, is_direct, only_if_dependent, positive
    cdef bint tunes_l2
    cdef readonly double l1, l2
    cdef readonly object custom
    cdef Factor work
    cdef Lasso lasso
    cdef Gcv gcv

    cdef Factor system(self, Factor state, Py_ssize_t features, double l2)
    cdef double scale(self, Factor state, Py_ssize_t j) noexcept
    cdef void solve(self, Factor state, bint penalised, Py_ssize_t features, double *coef) except *
    cdef void solve_custom(self, Factor state, Py_ssize_t features, double *coef) except *
    cdef void solve_system(
        self, Factor system, Py_ssize_t features, Py_ssize_t target, double l1, double *coef
    ) except *
    cpdef Gcv cross_validation(self, Factor state, Py_ssize_t features, Py_ssize_t target)
