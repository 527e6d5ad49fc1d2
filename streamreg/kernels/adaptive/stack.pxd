cimport cython
from libc.math cimport fabs, sqrt

from streamreg.kernels.adaptive.kalman cimport LANES, KalmanBank
from streamreg.kernels.adaptive.mixer cimport Mixer
from streamreg.kernels.base.vectors cimport dot

cdef enum:
    LAST_ERROR = 8
    ECHO = 9
    AMPLITUDE = 10
    LAST_TARGET = 11
    TERMS = 12
    LAGS = 48

cdef double[8] DRIFT, PRIOR
cdef double SURPRISE, ECHO_STEP, SIZE_RATE, MEAN_RATE


@cython.final
cdef class Stack:
    cdef KalmanBank bank
    cdef Mixer mixer, experts
    cdef double rows, last, mean, spread, stride, echo
    cdef double[12] scales
    cdef double[48] errors, echoes

    cdef void prepare(self) noexcept
    cdef double combine(self, double *shares) noexcept
    cdef void learn(self, const double *predictions, double y, double weight, double noise, double scale, double pace) noexcept
    cdef void remember(self, double y, double error, double noise) noexcept
