cimport cython
from libc.math cimport NAN

from streamreg.kernels.base.columns cimport Columns
from streamreg.kernels.base.learner cimport Learner
from streamreg.kernels.base.row cimport Row

cdef object ARRAY, FLOATING

cpdef bint is_gap(object value) except -1


cdef class Gaps:
    cdef public long long skipped
    cdef readonly bint imputes
    cdef bint found

    @cython.locals(gaps=list)
    cdef list read(self, Columns columns, object x, Row row)
    @cython.locals(gaps=list, filled=dict, slot=Py_ssize_t)
    cdef list read_dict(self, Columns columns, dict x, Row row)
    @cython.locals(slot=Py_ssize_t, present=bytearray)
    cdef void add_absent(self, Columns columns, Row row) except *
    cdef bint in_features(self, Row row) noexcept
    cdef bint in_row(self, Row row, Py_ssize_t targets) noexcept
    cdef void predict(self, Learner learner, Row row, Py_ssize_t owner) except *
