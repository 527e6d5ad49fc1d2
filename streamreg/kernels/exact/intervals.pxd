cimport cython
from libc.math cimport sqrt

from streamreg.kernels.base.estimator cimport RowEstimator
from streamreg.kernels.exact.categories cimport Categories
from streamreg.kernels.exact.estimates cimport Estimates
from streamreg.kernels.exact.rls cimport Exact

cdef double HEAVIEST, SERIES_FROM


@cython.final
cdef class Intervals:
    cdef object exact_quantile
    cdef Estimates estimates
    cdef double level, z, df, last_quantile

    @cython.locals(learner=Exact, probability=double, weight=double, categories=Categories)
    cpdef object margin(self, RowEstimator model, object level, object w)
    cpdef double quantile(self, double level, double df) except? -1
