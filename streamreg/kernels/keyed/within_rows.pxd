from streamreg.kernels.base.estimator cimport RowEstimator
from streamreg.kernels.base.gaps cimport Gaps
from streamreg.kernels.base.lock cimport CHANGE, ROW
from streamreg.kernels.keyed.within cimport Within


cdef class WithinRows(RowEstimator):
    cpdef Py_ssize_t _slot_of(self, object key) except -2
