cimport cython
from libc.math cimport fabs, sqrt

from streamreg.kernels.factor cimport Factor
from streamreg.kernels.vectors cimport add_scaled, clear

cdef Py_ssize_t TILE

cpdef Py_ssize_t first_outside(const double[:] values, double low, double high) noexcept
cpdef void deviations(
    Factor state,
    const double[:, :] values,
    const Py_ssize_t[::1] slots,
    const double[:, :] y,
    const double[:] w,
    double[:, ::1] out,
) noexcept
cpdef void invert(Factor state, double[:, ::1] out) noexcept
cpdef double distance(Factor state, double[::1] deviation) noexcept
