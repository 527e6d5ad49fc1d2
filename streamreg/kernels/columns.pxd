cimport cython
from libc.math cimport fabs

from streamreg.kernels.row cimport Row
from streamreg.kernels.values cimport as_number, read_number

cdef double LARGEST


@cython.final
cdef class Columns:
    cdef readonly list names
    cdef readonly dict slots
    cdef readonly str role
    cdef public bint fixed, positional, takes_scalar
    cdef list last_names
    cdef Row last

    cdef list read(self, object x, Row row)
    @cython.locals(number=double, count=Py_ssize_t, slot=Py_ssize_t, known=Py_ssize_t, unknown=list, in_order=bint)
    cdef list read_dict(self, dict x, Row row)
    cdef Py_ssize_t look_up(self, object name, Py_ssize_t place) except -2
    @cython.locals(size=Py_ssize_t, number=double)
    cdef list read_sequence(self, list x, Row row)
    cpdef void check_positional(self, Py_ssize_t size) except *
