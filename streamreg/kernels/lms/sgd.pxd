cimport cython
from libc.math cimport copysign, exp, expm1, fabs, sqrt

from streamreg.kernels.base.learner cimport Learner
from streamreg.kernels.lms.features cimport Features
from streamreg.kernels.base.robust cimport Huber
from streamreg.kernels.base.row cimport Row
from streamreg.kernels.base.vectors cimport Unshared, add_scaled, dot

cdef extern from *:
    """
    #ifdef __PYX_HAVE__streamreg__kernels__lms__sgd
    WIDE Py_ssize_t run_usual_rows(void *, Py_ssize_t);
    #endif
    """

cdef Py_ssize_t CACHED_FEATURES
cdef int AUTO, CONSTANT, INVERSE_SQRT, INVERSE
cdef double LARGEST, FIRST_SHARE, LAST_SHARE, SETTLING_ROWS, ZERO_MEMORY, LEAP


cdef class LeastMeanSquares(Learner):
    cdef double rate, l1, l2
    cdef int schedule
    cdef bint normalize, fit_intercept, penalised, complete
    cdef Huber huber
    cdef Features table
    # Apart, or the compiler adds to `level` and `weight` in one wide step, which stalls.
    cdef double level, mark, weight, largest_error, steps, centred_part, elapsed, last_step
    cdef list centred
    cdef const double[:, :] block_values, block_y
    cdef const double[:] block_w
    cdef double[:, ::1] block_predictions
    cdef bint weighted

    @cython.final
    cdef inline double current(self, Py_ssize_t j) noexcept
    @cython.locals(j=Py_ssize_t, present=Py_ssize_t)
    @cython.final
    cdef inline double estimate(self, Row row) noexcept
    cdef void predict(self, Row row) except *
    cdef void learn(self, Row row) except *
    cdef void predict_learn(self, Row row) except *
    @cython.final
    cdef inline double share(self, double steps, double terms) noexcept
    cdef double forget_leaps(self, Row row, double error) noexcept
    @cython.locals(far=bint)
    cdef double excuse(self, Row row, double residual) except? -1
    @cython.final
    cdef inline int check_step(self, Row row, double error) except -1
    cdef void textbook_step(self, Row row, double weight, double error) noexcept
    @cython.final
    cdef inline int scaled_step(self, Row row, double weight, double error) except -1
    @cython.final
    cdef inline double step_size(self, double rate, double terms, double length) noexcept
    @cython.final
    cdef inline double count_weight(self, double w) noexcept
    @cython.final
    cdef inline void scale_all(self, const double *values, Py_ssize_t size, double w) noexcept
    @cython.final
    cdef inline double estimate_all(self, const double *values, Py_ssize_t size) noexcept
    @cython.final
    cdef inline double push(self, double step, double error) noexcept
    @cython.locals(plain=bint)
    cpdef bint has_usual_rows(self) except -1
    cpdef Py_ssize_t run_usual(
        self,
        const double[:, :] values,
        const double[:, :] y,
        const double[:] w,
        double[:, ::1] predictions,
        Py_ssize_t start,
    ) except -1
    @cython.final
    cdef inline Py_ssize_t usual_rows(self, Py_ssize_t i) noexcept
    @cython.final
    cdef inline void scale_centred(self, Row row) noexcept
    cdef void scale_others(self, Row row, double terms, double rate) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void update_centred(self, Row row) except *
    @cython.final
    cdef inline void settle_penalties(self, Row row) noexcept
    @cython.final
    cdef inline void move(self, Row row, const double *direction, double step, double error) noexcept
    cdef void hold_zeros(self, Row row, double step) noexcept
    cpdef void resize(self, Py_ssize_t features, Py_ssize_t targets) except *


cdef Py_ssize_t run_usual_rows "run_usual_rows"(void *learner, Py_ssize_t start) noexcept
cdef void subtract(Unshared out, const double *a, const double *b, Py_ssize_t size) noexcept
cdef double tracked(
    double *mean, double *spread, double offset, double w, double moved, double total
) noexcept
cdef void standardise(
    const double *values, Unshared means, Unshared spreads, Unshared gains, Unshared offsets,
    Unshared scaled, Py_ssize_t size, double w, double moved, double total,
) noexcept
