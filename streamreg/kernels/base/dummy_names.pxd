cimport cython


@cython.locals(found=dict, labels=dict)
cpdef tuple decoded_row(dict x, frozenset encoded, object numeric)
cdef bint has_hot(dict x) except -1
