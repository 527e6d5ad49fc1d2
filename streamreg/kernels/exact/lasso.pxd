cimport cython
from libc.math cimport copysign, fabs, sqrt

from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.base.vectors cimport add_scaled, clear, copy, dot, doubles, indices

cdef Py_ssize_t MOST_SWEEPS
cdef double SLACK, TIE


@cython.final
cdef class Lasso:
    cdef Py_ssize_t size, active_count, target
    cdef object data, active_data
    cdef double *columns
    cdef double *norms
    cdef double *goal
    cdef double *residual
    cdef double *signs
    cdef double *trial
    cdef double *thresholds
    cdef double *coef
    cdef Py_ssize_t *active
    cdef Factor source, subset
    cdef bint tied, positive

    @cython.locals(solved=bint)
    cdef void solve(self, Factor source, Py_ssize_t target, double *coef) except *
    cdef void load(self) noexcept
    cdef void refresh_residual(self) noexcept
    cdef double pull(self, Py_ssize_t j) noexcept
    cdef double usable(self, double pull) noexcept
    cdef void descend(self) noexcept
    cdef bint finish(self, Py_ssize_t steps) except -1
    @cython.locals(agrees=bint)
    cdef bint step_on_active(self) except -1
    cdef bint advance(self, double limit) noexcept
    cdef bint admit(self) noexcept
