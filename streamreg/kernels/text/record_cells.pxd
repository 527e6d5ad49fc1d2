cimport cython

cdef double _NAN
cdef object ABSENT, _Struct, _read_float, _EPOCH, _EPOCH_UTC
cdef dict _WORDS

@cython.locals(text=str)
cpdef double to_number(object cell) except? -1

@cython.locals(number=double, text=str)
cpdef str to_label(object cell, bint category)

cdef object emptied(object cell)
