cimport cython

from streamreg.kernels.base.estimator cimport RowEstimator
from streamreg.kernels.base.lock cimport CHANGE, READ, ROW, Lock, Locked
from streamreg.kernels.keyed.gaps cimport predict_at
from streamreg.kernels.keyed.router cimport Router


cdef class KeyedRows(Locked):
    cdef readonly RowEstimator _pooled
    cdef readonly Router _router
    cdef bint _needs_time, _never_refuses

    @cython.final
    cdef inline bint _learn_usual(self, object x, object y, object w, object t, object key) except -1
    cpdef Py_ssize_t _predict_row(self, object x, object key) except -2
    @cython.final
    cdef inline Py_ssize_t _slot_of(self, object key) except -2
