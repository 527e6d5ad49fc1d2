cimport cython
from libc.math cimport fabs

from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.base.vectors cimport indices

cdef double FORGOTTEN, SLACK


@cython.final
cdef class Categories:
    cdef readonly list names, groups, products
    cdef readonly Py_ssize_t width, count
    cdef Py_ssize_t product_count
    cdef object data
    cdef Py_ssize_t *starts
    cdef Py_ssize_t *members
    cdef Py_ssize_t *factors

    cdef bint is_complete(self, Factor state, Py_ssize_t group) noexcept nogil
    cdef bint is_unseen(self, Factor state, const double *point, Py_ssize_t group) noexcept nogil
    cdef bint meets_unseen(self, Factor state, const double *point) noexcept nogil
    @cython.locals(filled=bint)
    cdef void fill(self, Factor state, double *point) noexcept nogil
    @cython.locals(unseen=cython.uchar[:, ::1], i=Py_ssize_t, group=Py_ssize_t)
    cpdef object fill_rows(self, Factor state, double[:, ::1] rows)
    @cython.locals(k=Py_ssize_t, group=Py_ssize_t)
    cpdef list baselines(self, Factor state)


@cython.final
cdef class Naming:
    cdef object columns
    cdef Categories found
    cdef public bint ignored, stale

    cpdef Categories categories(self, Py_ssize_t features)
