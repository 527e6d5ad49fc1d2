cimport cython
from libc.math cimport expm1, isnan, log1p

cdef double FURTHEST

cpdef void fill_ramps(
    const double[:, :] x, const double[:] centres, const double[:, :] ramps, double[:, :] out
) except *
@cython.locals(standard=double[::1])
cpdef void fill_products(
    const double[:, :] x,
    const double[:] centres,
    const Py_ssize_t[:] varied,
    const double[:] scales,
    const double[:, :] modifiers,
    const Py_ssize_t[:, :] pairs,
    double[:, :] out,
) except *
cpdef void blend(
    const double[:, :] sums, double offset, double highest, bint linear, double[:, :] out
) except *
