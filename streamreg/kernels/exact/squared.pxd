cimport cython
from libc.math cimport fabs, sqrt

from streamreg.kernels.base.vectors cimport clear, copy, doubles

cdef double RESCALE, NEGLIGIBLE

cdef enum:
    WEIGHT = 0
    SCALE = 1
    OFFSET = 2

cpdef Py_ssize_t squared_length(Py_ssize_t size) noexcept

cdef extern from *:
    """
    #ifdef __PYX_HAVE__streamreg__kernels__exact__squared
    WIDE void add_outer_product(double *, const double *, double, Py_ssize_t);
    #endif
    """

cdef void add_outer_product "add_outer_product"(double *tiles, const double *x, double gain, Py_ssize_t pairs) noexcept nogil
cdef void add_to_tile(double *tile, double a0, double a1, double x0, double x1) noexcept nogil


@cython.final
cdef class SquaredMoments:
    cdef readonly Py_ssize_t size, stride, length
    cdef Py_ssize_t root_from
    cdef readonly object data
    cdef object buffer
    cdef double *values
    cdef double *own

    cdef Py_ssize_t in_sum(self, Py_ssize_t i, Py_ssize_t k) noexcept nogil
    cdef Py_ssize_t in_root(self, Py_ssize_t i, Py_ssize_t k) noexcept nogil
    cdef void reset(self) noexcept nogil
    cdef void assign(self, SquaredMoments other) noexcept
    cdef void add(self, const double *deviation, double weight, double moved, bint delicate) noexcept nogil
    cdef double recentre(self, const double *deviation, double weight, double moved) noexcept nogil
    cdef void add_scatter(self, double gain, bint delicate) noexcept nogil
    cdef void rotate(self, double multiple) noexcept nogil
    cdef void merge(self, SquaredMoments other, const double *deviation, double moved) noexcept
    @cython.locals(due=bint)
    cdef bint decay(self, double factor) noexcept nogil
    cdef void rescale(self) noexcept nogil
    @cython.locals(sums=double[:, ::1], rows=double[:, ::1], i=Py_ssize_t, k=Py_ssize_t)
    cpdef tuple read(self)
    @cython.locals(i=Py_ssize_t, k=Py_ssize_t)
    cpdef void write(
        self, double weight, const double[:] offset, const double[:, :] scatter, const double[:, :] root
    ) except *
    @cython.locals(
        small=SquaredMoments, theirs=Py_ssize_t[::1], ours=Py_ssize_t[::1], spot=Py_ssize_t,
        i=Py_ssize_t, k=Py_ssize_t,
    )
    cpdef tuple spots_of(self, const Py_ssize_t[:] columns)
