cimport cython
from libc.math cimport fabs, sqrt

from streamreg.kernels.clock cimport Clock
from streamreg.kernels.exact cimport Exact
from streamreg.kernels.robust cimport Huber, huber_weight
from streamreg.kernels.row cimport Row
from streamreg.kernels.solver cimport Solver


cdef class HuberExact(Exact):
    cdef readonly Huber huber
    cdef list early

    cdef void learn(self, Row row) except *
    cdef void predict_learn(self, Row row) except *
