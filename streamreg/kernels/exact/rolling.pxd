cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, rint

from streamreg.kernels.base.clock cimport Clock
from streamreg.kernels.exact.estimates cimport Estimates
from streamreg.kernels.exact.rls cimport Exact
from streamreg.kernels.exact.solver cimport Solver
from streamreg.kernels.base.vectors cimport copy, doubles

cdef Py_ssize_t TILE
cdef double TICKS


@cython.final
cdef class Series:
    cdef Exact exact
    cdef double origin, now, learned
    cdef bint shown

    cdef void restart(self) noexcept
    cdef bint move_to(self, double t) noexcept
    cdef void take(self, const double *point, double weight) except *
    cdef double rows(self) noexcept
    cdef bint has_filled(self) noexcept


@cython.final
cdef class Rolling:
    cdef Clock clock
    cdef Estimates estimates
    cdef Py_ssize_t features, width, errors_at, r2_at, prediction_at, residual_at
    cdef double min_rows
    cdef bint waits, predicts, weighted, timed
    cdef object input_data, output_data
    cdef double *inputs
    cdef double *outputs

    @cython.locals(
        series=Series, addresses=Py_ssize_t[:, ::1], group=Py_ssize_t,
        start=Py_ssize_t, count=Py_ssize_t, done=Py_ssize_t,
    )
    cpdef Py_ssize_t run(
        self,
        list columns,
        const Py_ssize_t[::1] order,
        const Py_ssize_t[::1] ends,
        list kept,
        double[:, ::1] out,
    ) except -2
    @cython.locals(column=cython.p_double)
    cdef void gather(self, Py_ssize_t[:, ::1] addresses, const Py_ssize_t *rows, Py_ssize_t count) noexcept
    cdef void scatter(self, double[:, ::1] out, const Py_ssize_t *rows, Py_ssize_t count) noexcept
    cdef Py_ssize_t follow(self, Series series, Py_ssize_t count) except -1
    cdef void write_fit(self, Series series, double *out) except *


@cython.locals(order=Py_ssize_t[::1], ends=Py_ssize_t[::1], row=Py_ssize_t, code=Py_ssize_t, total=Py_ssize_t)
cpdef tuple grouped(const Py_ssize_t[::1] codes, Py_ssize_t groups)
