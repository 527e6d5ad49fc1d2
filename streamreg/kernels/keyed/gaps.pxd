cimport cython

from streamreg.kernels.base.gaps cimport Gaps
from streamreg.kernels.base.learner cimport Learner
from streamreg.kernels.base.row cimport Row
from streamreg.kernels.keyed.router cimport Router

@cython.locals(own=bint)
cdef bint predict_at(Router router, Py_ssize_t slot, Row row, Gaps gaps) except -1


cdef class KeyGaps(Gaps):
    cdef Gaps pooled

    cdef void predict(self, Learner learner, Row row, Py_ssize_t owner) except *
