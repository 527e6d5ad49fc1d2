cimport cython
from libc.math cimport NAN, copysign, fabs, pow, sqrt

from streamreg.kernels.adaptive.conformal cimport COUNT, Conformal, LateConformal
from streamreg.kernels.adaptive.drift cimport DriftDetector
from streamreg.kernels.adaptive.experts cimport Experts
from streamreg.kernels.base.learner cimport Learner
from streamreg.kernels.adaptive.ranges cimport RECORD, UNIT
from streamreg.kernels.base.rare_events cimport RareEvents
from streamreg.kernels.base.row cimport Row
from streamreg.kernels.adaptive.stack cimport Stack
from streamreg.kernels.adaptive.widths cimport Widths
from streamreg.kernels.base.vectors cimport clear, copy, doubles

cdef double FAST_RATE, SLOW_RATE, WEIGHT_RATE, OUTLYING, HEAVIEST, HOPELESS, YOUNG, FIRST_EVENTS, WILD_EVENT, TINY


cdef class Adaptive(Learner):
    cdef Experts experts
    cdef Stack stack
    cdef RareEvents events
    cdef Widths widths
    cdef bint signed_target
    cdef Conformal prompt
    cdef LateConformal late
    cdef long long late_rows
    cdef readonly DriftDetector drift
    cdef object data
    cdef double *coef
    cdef double *centre
    cdef double *point
    cdef double age, origin, last, level, fast, slow, variation, allowance, outliers, failures
    cdef double usual_weight

    cpdef void resize(self, Py_ssize_t features, Py_ssize_t targets) except *
    cdef void restart(self) except *
    cdef double estimate(self, Row row) noexcept
    cdef double estimate_point(self) noexcept
    cdef double middle(self, double prediction) noexcept
    cdef double point_factor(self) noexcept
    @cython.locals(i=Py_ssize_t, k=Py_ssize_t, found=cython.double[:])
    cpdef object factors(self, const double[:, :] values, const Py_ssize_t[:] slots)
    cdef (double, double) bounds(self, double prediction, double margin) noexcept
    cpdef tuple interval(self, double prediction, double margin)
    @cython.locals(i=Py_ssize_t, found=cython.double[:, :])
    cpdef object intervals(self, const double[:] predictions, const double[:] margins)
    cdef void predict(self, Row row) except *
    cdef void learn(self, Row row) except *
    @cython.locals(outweighs=bint, hopeless=bint)
    cdef void predict_learn(self, Row row) except *
    cdef double relative(self, double weight) noexcept
    cdef void begin(self, double y, double weight) except *
    @cython.locals(first=bint)
    cdef void take(self, double target, double predicted, double weight, double factor) except *
    @cython.locals(young=bint)
    cdef bint is_hopeless(self, double y, double predicted) noexcept
    @cython.locals(settled=bint)
    cdef bint began_oddly(self) noexcept
    @cython.locals(stray=bint)
    cdef bint has_stray_feature(self) noexcept
    cdef double tamed(self, double y, double predicted, double limit) noexcept
    cdef double error_scale(self) noexcept
    cdef bint is_late(self) noexcept
    cpdef list issue(self)
    @cython.locals(rows=double, scale=double, error=double)
    cpdef void settle(
        self, double y, double predicted, double w, list issued, Py_ssize_t later
    ) except *
