cimport cython
from libc.math cimport INFINITY, fabs, pow, sqrt

from streamreg.kernels.base.vectors cimport doubles
from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.exact.singular_values cimport decompose

cdef enum:
    FIRST_POINTS = 100
    FINER_POINTS = 41

cdef extern from *:
    """
    #ifdef __PYX_HAVE__streamreg__kernels__exact__gcv
    WIDEST Py_ssize_t best_on_grid(void *, const double *, Py_ssize_t);
    #endif
    """


@cython.final
cdef class Gcv:
    cdef Py_ssize_t features, rank
    cdef double floor, spare, unit, highest, lowest
    cdef double[FIRST_POINTS] grid, left, rss
    cdef object data
    cdef double *scales
    cdef double *squares
    cdef double *work
    cdef double *parts

    @cython.locals(rank=Py_ssize_t)
    cdef void read(self, Factor system, Py_ssize_t target, bint fit_intercept) noexcept
    @cython.locals(grid=cython.p_double, points=Py_ssize_t)
    cpdef double best_l2(self) noexcept


@cython.locals(left=cython.p_double, rss=cython.p_double, best=Py_ssize_t, least=double)
cdef Py_ssize_t best_on_grid "best_on_grid"(void *scores, const double *grid, Py_ssize_t points) noexcept
