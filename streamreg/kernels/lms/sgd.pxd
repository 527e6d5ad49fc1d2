cimport cython
from libc.math cimport copysign, exp, expm1, fabs, sqrt

from streamreg.kernels.base.learner cimport Learner
from streamreg.kernels.lms.features cimport Features
from streamreg.kernels.base.robust cimport Huber
from streamreg.kernels.base.row cimport Row
from streamreg.kernels.base.vectors cimport add_scaled, dot

cdef Py_ssize_t CACHED_FEATURES
cdef int AUTO, CONSTANT, INVERSE_SQRT, INVERSE
cdef double LARGEST, FIRST_SHARE, LAST_SHARE, SETTLING_ROWS, ZERO_MEMORY, NOISE, LEAP


cdef class LeastMeanSquares(Learner):
    cdef double rate, l1, l2
    cdef int schedule
    cdef bint normalize, fit_intercept, penalised, complete
    cdef Huber huber
    cdef Features table
    cdef double level, weight, steps, elapsed, last_step, mark, centred_part, largest_error
    cdef list centred

    @cython.final
    cdef double current(self, Py_ssize_t j) noexcept
    @cython.locals(j=Py_ssize_t, present=Py_ssize_t)
    @cython.final
    cdef double estimate(self, Row row) noexcept
    cdef void predict(self, Row row) except *
    cdef void learn(self, Row row) except *
    cdef void predict_learn(self, Row row) except *
    @cython.final
    cdef double share(self, double steps, double terms) noexcept
    cdef double forget_leaps(self, Row row, double error) noexcept
    @cython.locals(far=bint)
    cdef double excuse(self, Row row, double residual) except? -1
    @cython.final
    cdef int check_step(self, Row row, double error) except -1
    @cython.final
    cdef void textbook_step(self, Row row, double weight, double error) noexcept
    @cython.final
    cdef int scaled_step(self, Row row, double weight, double error) except -1
    @cython.locals(dense=bint)
    @cython.final
    cdef void scale_centred(self, Row row) noexcept
    cdef void scale_others(self, Row row, double terms, double rate) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void update_centred(self, Row row) except *
    @cython.final
    cdef void settle_penalties(self, Row row) noexcept
    @cython.final
    cdef void move(self, Row row, const double *direction, double step, double error) noexcept
    cdef void hold_zeros(self, Row row, double step) noexcept
    cpdef void resize(self, Py_ssize_t features, Py_ssize_t targets) except *
