cimport cython
from libc.math cimport NAN, isinf
from libc.string cimport strncmp

from streamreg.kernels.decimals cimport read_decimal
from streamreg.kernels.vectors cimport doubles, indices

cdef object _decode


@cython.final
cdef class Stencil:
    cdef Py_ssize_t count
    cdef bytes text, record
    cdef object index_data, number_data
    cdef Py_ssize_t *piece_ends
    cdef Py_ssize_t *holes
    cdef Py_ssize_t *spans
    cdef double *numbers

    @cython.locals(data=cython.p_const_uchar, fixed=cython.p_const_uchar, at=Py_ssize_t,
                   matched=Py_ssize_t, differs=cython.uchar)
    cdef bint fits(self, bytes record) except -1
    @cython.locals(first=Py_ssize_t, is_null=bint)
    cdef Py_ssize_t read_value(
        self, const unsigned char *data, Py_ssize_t at, Py_ssize_t size, Py_ssize_t hole
    ) noexcept
    cdef object cell(self, Py_ssize_t column)
