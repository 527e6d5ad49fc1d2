cimport cython
from libc.math cimport NAN, fabs

cdef double LARGEST, HEAVIEST, EARLIEST, LATEST

@cython.locals(number=double)
cdef double as_number(object value) except? -1
@cython.locals(number=double)
cdef double read_number(object value, str role, object name) except? -1
cdef int refuse_number(object value, str role, object name) except -1
@cython.locals(weight=double)
cdef double read_weight(object w) except? -1
cpdef double as_seconds(object t) except? -1
@cython.locals(seconds=double)
cdef double read_time(object t, bint needed) except? -1
