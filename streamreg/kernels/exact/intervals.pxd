cimport cython
from libc.math cimport INFINITY, sqrt

from streamreg.kernels.base.estimator cimport RowEstimator
from streamreg.kernels.exact.categories cimport Categories
from streamreg.kernels.exact.estimates cimport Estimates
from streamreg.kernels.exact.rls cimport Exact

cdef double HEAVIEST, SERIES_FROM


@cython.final
cdef class Intervals:
    cdef object exact_quantile
    cdef Estimates estimates
    cdef Categories categories
    cdef double level, z, df, last_quantile, unit

    @cython.locals(learner=Exact, sound=bint)
    cpdef object margin(self, RowEstimator model, object level, object w)
    @cython.locals(result=object, margins=double[:, ::1])
    cpdef object margins(self, RowEstimator model, const double[:, :] rows, object level, const double[:] w)
    @cython.locals(learner=Exact, exact_fit=bint)
    cdef bint read(self, RowEstimator model, object level) except -1
    cdef double margin_at(self, const double *point, double w) noexcept
    cpdef double quantile(self, double level, double df) except? -1
