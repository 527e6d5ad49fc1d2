cdef class RowDicts:
    cdef public Py_ssize_t _left
    cdef tuple _names
    cdef dict _pattern
    cdef const double[:, :] _values
    cdef list _ones, _targets, _more
