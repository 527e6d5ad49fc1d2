cimport cython

from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.exact.segments cimport COUNT, COUNT2, HEAD, SIZE, WEIGHT
from streamreg.kernels.base.vectors cimport Unshared, doubles

cdef extern from *:
    """
    #ifdef __PYX_HAVE__streamreg__kernels__exact__block_marks
    WIDE void add_rows(double *__restrict, const double *, const double *, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t);
    #endif
    """

cpdef bint finish_marks(
    Factor state, double[:, :, ::1] grams, const double[:] decays, double[:, ::1] marks
) except -1
cdef void write_means(Factor state, const double *shift, double *out) noexcept
cdef bint factorise(Factor state, double *gram, const double *shift, double *scales) noexcept
cdef void write_triangle(Factor state, const double *factors, double decay, double *out) noexcept
cdef void add_rows "add_rows"(
    Unshared target,
    const double *scales,
    const double *rows,
    Py_ssize_t stride,
    Py_ssize_t count,
    Py_ssize_t width,
    Py_ssize_t slant,
) noexcept
