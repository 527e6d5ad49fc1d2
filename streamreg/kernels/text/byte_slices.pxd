cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memchr

@cython.locals(i=Py_ssize_t, value=bytes)
cdef void _place_whole(list buffers, int64_t[:, ::1] places) except *

@cython.locals(data=cython.p_const_char, end=cython.p_const_char, size=Py_ssize_t, start=Py_ssize_t,
               count=Py_ssize_t, table=object, places=cython.longlong[:, ::1])
cpdef lines_of(bytes text)

@cython.locals(buffers=list, places=cython.longlong[:, ::1], marks=cython.uchar[::1], found=object,
               i=Py_ssize_t, data=cython.p_const_uchar, at=Py_ssize_t, end=Py_ssize_t)
cpdef filled(values)

@cython.locals(buffer=bytes)
cdef bytes item(list buffers, Py_ssize_t index, Py_ssize_t start, Py_ssize_t size)

@cython.locals(i=Py_ssize_t)
cdef list _items(list buffers, int64_t[:, ::1] places)
