cimport cython
from libc.math cimport NAN, fabs, sqrt

from streamreg.kernels.clock cimport Clock
from streamreg.kernels.tally cimport COUNT, TERMS, WEIGHT, Tally, r_squared

cdef double LARGEST


@cython.final
cdef class TargetScores:
    cdef readonly Tally rolling, total
    cdef double weight, mean, last

    cpdef void add_rows(
        self,
        const double[:] y,
        const double[:] predicted,
        const double[:] w,
        const double[:] t,
        Py_ssize_t unscored,
        const double[:, :] baselines,
    ) except *


cpdef tuple summarise(Tally tally)
