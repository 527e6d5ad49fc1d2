cimport cython
from libc.math cimport NAN, fabs

from streamreg.kernels.base.columns cimport Columns
from streamreg.kernels.base.learner cimport Learner
from streamreg.kernels.base.lock cimport CHANGE, ROW, Locked
from streamreg.kernels.base.row cimport Row
from streamreg.kernels.base.values cimport read_number, read_time, read_weight
from streamreg.kernels.base.vectors cimport copy, doubles

cdef Py_ssize_t SHORT_ROW


cdef class RowEstimator(Locked):
    cdef readonly Columns _features, _targets
    cdef public Learner _learner
    cdef Row _row, _target_row

    cdef list _read(self, object x, object y, object w, object t)
    cdef void _learn_new(self, object x, object y, list unknown) except *
    cdef object _predictions(self)
    @cython.locals(adjacent=bint)
    cpdef void _run_rows(
        self,
        const double[:, :] values,
        const Py_ssize_t[::1] slots,
        Py_ssize_t sparse_from,
        const double[:, :] y,
        const double[:] w,
        const double[:] t,
        double[:, ::1] predictions,
    ) except *
