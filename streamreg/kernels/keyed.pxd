cimport cython

from streamreg.kernels.estimator cimport RowEstimator
from streamreg.kernels.router cimport Router


cdef class KeyedRows:
    cdef readonly RowEstimator _pooled
    cdef readonly Router _router
    cdef bint _needs_time, _never_refuses

    @cython.final
    cdef Py_ssize_t _slot_of(self, object key) except -2
