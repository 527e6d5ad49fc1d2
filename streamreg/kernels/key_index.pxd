cimport cython
from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport uint64_t

from streamreg.kernels.shelf cimport prefetch

cdef uint64_t MIX, LOW
cdef Py_ssize_t EARLY


@cython.final
cdef class KeyIndex:
    cdef readonly dict slots
    cdef readonly list keys
    cdef uint64_t[::1] table

    @cython.locals(
        hashes=uint64_t[::1], found=Py_ssize_t[::1], table=uint64_t[::1], keys=list,
        mask=uint64_t, slot=Py_ssize_t, count=Py_ssize_t, i=Py_ssize_t,
    )
    cpdef object find(self, list labels)
    @cython.locals(mask=uint64_t, place=uint64_t)
    cdef uint64_t place_of(self, uint64_t mixed) noexcept
