cimport cython
from libc.math cimport NAN, fabs, sqrt

from streamreg.kernels.base.clock cimport Clock
from streamreg.kernels.metrics.tally cimport COUNT, TERMS, WEIGHT, Tally, r_squared

cdef double LARGEST


@cython.final
cdef class Baselines:
    # The compiler moves the first two as a pair, which stalls unless they always go together.
    cdef double mean, last, weight

    cpdef void add(self, double y, double w) noexcept
    cpdef void merge(self, Baselines later, Baselines began) except *


@cython.final
cdef class TargetScores:
    cdef readonly Tally rolling, total
    cdef readonly Baselines naive

    @cython.locals(slides=bint, mean=double, last=double)
    cpdef void add_rows(
        self,
        const double[:] y,
        const double[:] predicted,
        const double[:] w,
        const double[:] t,
        Py_ssize_t unscored,
        const unsigned char[:] warm,
        const double[:, :] baselines,
    ) except *


cpdef tuple summarise(Tally tally)
