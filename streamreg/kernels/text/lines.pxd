cimport cython

@cython.locals(at=Py_ssize_t, row=Py_ssize_t, j=Py_ssize_t, k=Py_ssize_t, labels=list,
               cells=cython.p_const_char)
cdef Py_ssize_t _fill(
    char *out, list glue, list texts, Py_ssize_t[:, ::1] places, Py_ssize_t rows
) except -1

@cython.locals(data=cython.p_const_char)
cdef Py_ssize_t _put(char *out, bytes text) except -1
