cimport cython
from libc.math cimport fabs, sqrt

from streamreg.kernels.base.vectors cimport doubles

cdef enum:
    COEF, MEAN, SPREAD, LAST, RECORD

cdef double MOST_ADVANTAGE, CALIBRATION, SETTLING, CREEP_AGE, EVENT_SHARE


@cython.final
cdef class Advantage:
    cdef double smoothing, least, deviations
    cdef double rows, scale, recent, mean, variance

    @cython.locals(alarm=bint)
    cdef bint update(self, double reference, double live, double floor) noexcept


@cython.final
cdef class DriftDetector:
    cdef Py_ssize_t features
    cdef object data
    cdef double *records
    cdef double age, mean, spread, last, shift, settling, allowance
    cdef Advantage level, slopes, creep
    cdef readonly long long count
    cdef readonly list events

    cdef void resize(self, Py_ssize_t features) except *
    cdef void allow_for(self, double features, double event_size) noexcept
    @cython.locals(found=bint)
    cdef void update(self, const double *x, double y, double predicted, const double *coef, double root_weight, long long row) except *
    cdef void follow(self, const double *x, double y, const double *coef, double share) noexcept
    cdef void report(self, const double *coef, long long row) except *
