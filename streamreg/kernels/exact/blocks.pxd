cimport cython
from libc.math cimport fabs, sqrt

from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.base.vectors cimport prefetch
from streamreg.kernels.base.vectors cimport add_scaled, clear, dot

cdef Py_ssize_t ROW_TILE, COLUMN_TILE, GRAM_TILE

cpdef Py_ssize_t first_outside(const double[:] values, double low, double high) noexcept
cpdef bint all_within(const double[::1] values, double limit) noexcept
@cython.locals(zero=double)
cpdef void deviations(
    Factor state,
    const double[:, :] values,
    const Py_ssize_t[::1] slots,
    const double[:, :] y,
    const double[:] w,
    double[:, ::1] out,
) noexcept
cdef void centre(
    Factor state,
    Py_ssize_t j,
    const double *column,
    Py_ssize_t step,
    const double *roots,
    double *out,
    Py_ssize_t rows,
) noexcept
@cython.locals(start=Py_ssize_t, stop=Py_ssize_t)
cpdef void leading_grams(
    const double[:, :] columns, Py_ssize_t first, Py_ssize_t step, double[:, :, ::1] grams
) noexcept
cpdef void invert(Factor state, double[:, ::1] out) noexcept
cpdef double distance(Factor state, double[::1] deviation) noexcept
