cimport cython
from libc.math cimport fabs, pow, sqrt

cdef enum:
    SLOT, FIT, OBSERVED, Y, CHANGE, ERROR, SIZE, SIGNED, LOW, HIGH, COUNT, DAY_OFF, RELATIVE,
    MAGNITUDE, QUICK_ERROR, QUICK_SIZE, SEASON_ERROR, SEASON_SIZE, CYCLE_ERROR, BY_SEASON,
    BY_CYCLE, USUAL_MISS, SEASONAL_MISS, USUAL_JUMP, QUICK_JUMP, AS_WEEKEND, CONTRASTS, WIDTH

cdef enum:
    MEAN, LINEAR, LOGARITHMIC, DRIFT, OFF, SINE, COSINE, CONTRAST, SAME_DATE, SAME_WEEKDAY,
    DAY_OF_MONTH, HOUR

cdef double FLOOR, WILD, CAP

cdef double rate(double half_life, double count) noexcept
cdef double capped(double value, double most) noexcept
cdef double size_of(const double *step, double value) noexcept


@cython.final
cdef class Recent:
    cdef readonly double season, cycle, year
    cdef public object steps
    cdef public Py_ssize_t count
    cdef double[:, ::1] view

    cpdef void extend(
        self, const double[::1] slots, const double[::1] y, const double[:, ::1] ahead, double fit
    ) except *
    cdef void follow(self, double *step, double *last, const double *ahead) noexcept
    cpdef void terms(
        self,
        const Py_ssize_t[::1] origins,
        const double[::1] slots,
        const double[:, ::1] ahead,
        double[:, ::1] lags,
        double[:, ::1] spreads,
        double[::1] naive,
    ) except *
    cdef void lag_terms(self, Py_ssize_t origin, double slot, const double *ahead, double *out) noexcept
    cdef void echo_terms(
        self, Py_ssize_t origin, double slot, const double *same, double baseline, double *out
    ) noexcept
    cdef void spread_terms(self, Py_ssize_t origin, double slot, const double *ahead, double *out) noexcept
    cdef double *before(self, Py_ssize_t origin, double steps) noexcept
    cdef double *latest(self, Py_ssize_t origin, double slot) noexcept
    cdef double *in_step(self, Py_ssize_t origin, double slot, double period, double day_off) noexcept
