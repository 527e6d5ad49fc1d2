cimport cython


@cython.locals(found=dict, labels=dict)
cpdef tuple decoded_row(dict x, frozenset encoded, object numeric)
