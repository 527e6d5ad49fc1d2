cimport cython
from libc.math cimport sqrt

from streamreg.kernels.adaptive.kalman cimport LANES, KalmanBank
from streamreg.kernels.adaptive.mixer cimport Mixer
from streamreg.kernels.adaptive.ranges cimport COLLAPSED, OPENED, ORIGIN, RECORD, STEADY, UNIT, Ranges
from streamreg.kernels.base.vectors cimport clear, doubles

cdef enum:
    LEVEL = 0
    SWING = 8
    POWER = 16
    FILTER = 24

cdef double[8] LEVEL_GAIN, SWING_GAIN, PERSISTENCE, DRIFT, PRIOR
cdef double POWER_RATE, LEAST_POWER, MOST_VARIANCE, LOST, RARE_GAIN


@cython.final
cdef class Experts:
    cdef Py_ssize_t features
    cdef KalmanBank bank
    cdef Ranges ranges
    cdef Mixer mixer
    cdef object data
    cdef double *filters
    cdef double rows, moving
    cdef double[8] seen, predictions, level_gain, swing_gain

    cdef void resize(self, Py_ssize_t features) except *
    cdef void predict(self, const double *x) noexcept
    cdef void observe(self, const double *x) noexcept
    cdef void forget(self, Py_ssize_t j, double value) noexcept
    cdef void learn(self, double y, double weight, double noise, double scale, double pace) noexcept
    cdef void follow(self, double *state, const double *surprise) noexcept
    cdef void loosen(self, Py_ssize_t j, double share) noexcept
    cdef void revive(self, Py_ssize_t lane) noexcept
    cdef double combine(self, const double *shares, const double *x, double *coef) noexcept
