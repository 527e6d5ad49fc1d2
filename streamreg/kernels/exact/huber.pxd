cimport cython
from libc.math cimport fabs, sqrt

from streamreg.kernels.base.clock cimport Clock
from streamreg.kernels.exact.rls cimport Exact
from streamreg.kernels.base.robust cimport EVENT_TO_SIGMA, FAR, MEDIAN_TO_SIGMA, Huber, huber_weight
from streamreg.kernels.base.row cimport Row
from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.exact.solver cimport Solver
from streamreg.kernels.exact.tail cimport Tail
from streamreg.kernels.exact.window cimport bring_up_to_date
from streamreg.kernels.base.vectors cimport doubles


cdef class HuberExact(Exact):
    cdef readonly Huber huber
    cdef readonly Tail tail
    cdef readonly Factor clipped
    cdef list early
    cdef set used
    cdef Solver plain_solver
    cdef object plain_coef
    cdef double *plain

    cdef void learn(self, Row row) except *
    cdef void predict_learn(self, Row row) except *
    cdef void judge(self, Row row) except *
    cdef void learn_judged(self, Row row) except *
    cdef void note_clipped(self, double weight, double share) noexcept
    cpdef void resize(self, Py_ssize_t features, Py_ssize_t targets) except *
