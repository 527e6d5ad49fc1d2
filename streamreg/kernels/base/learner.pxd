from streamreg.kernels.base.row cimport Row


cdef class Learner:
    cdef readonly Py_ssize_t features, targets
    cdef public long long rows
    cdef readonly bint needs_time

    cdef void predict(self, Row row) except *
    cdef void learn(self, Row row) except *
    cdef void predict_learn(self, Row row) except *
    cpdef void resize(self, Py_ssize_t features, Py_ssize_t targets) except *
