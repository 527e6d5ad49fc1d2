cimport cython
from libc.math cimport NAN, fabs

from streamreg.kernels.base.columns cimport Columns
from streamreg.kernels.base.gaps cimport Gaps, is_gap
from streamreg.kernels.base.learner cimport Learner
from streamreg.kernels.base.lock cimport CHANGE, ROW, Locked
from streamreg.kernels.base.row cimport Row
from streamreg.kernels.base.values cimport read_number, read_time, read_weight
from streamreg.kernels.base.vectors cimport copy, doubles

cdef Py_ssize_t SHORT_ROW
cdef object UNIT


cdef class RowEstimator(Locked):
    cdef readonly Columns _features, _targets
    cdef public Learner _learner
    cdef public Gaps _gaps
    cdef Row _row, _target_row

    cpdef void _borrow(self, RowEstimator owner, Learner learner) except *
    cdef list _read(self, object x, object y, object w, object t)
    @cython.locals(unknown=list)
    cdef list _read_with_gaps(self, object x, object y, object w, object t)
    cdef bint _read_a_gap(self) noexcept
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
