cimport cython
from libc.math cimport copysign, fabs, sqrt

from streamreg.kernels.base.vectors cimport dot

cdef double CONVERGED, NEGLIGIBLE
cdef Py_ssize_t MOST_SWEEPS

@cython.locals(first=Py_ssize_t)
cdef void decompose(
    double *matrix, Py_ssize_t rows, Py_ssize_t columns, double *values, double *work
) noexcept
cdef void bidiagonalise(
    double *matrix, Py_ssize_t rows, Py_ssize_t columns, double *diagonal, double *below, double *work
) noexcept
cdef double reflection(double *vector, Py_ssize_t step, Py_ssize_t size) noexcept
@cython.locals(x=double, bulge=double, c=double, s=double, off=double, following=double)
cdef void sweep(
    double *d, double *e, double *b, Py_ssize_t first, Py_ssize_t last
) noexcept
