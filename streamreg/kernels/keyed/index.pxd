cimport cython
from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport uint64_t

from streamreg.kernels.base.vectors cimport prefetch

cdef uint64_t MIX, LOW
cdef Py_ssize_t TILE, OWN_HASH


@cython.final
cdef class KeyIndex:
    cdef dict spilled
    cdef readonly list keys
    cdef uint64_t[::1] table, hashes
    cdef Py_ssize_t[::1] numbers

    @cython.locals(slot=Py_ssize_t, code=Py_ssize_t)
    cdef Py_ssize_t add(self, object key) except -1
    cdef bint enter(self, uint64_t entry) noexcept
    cpdef Py_ssize_t slot_of(self, object key) except -2
    @cython.locals(old=uint64_t[::1], place=Py_ssize_t)
    cdef void grow(self) except *
    @cython.locals(place=uint64_t)
    cdef uint64_t place_of(self, uint64_t entry) noexcept
    cdef uint64_t home_of(self, uint64_t entry) noexcept
    cdef Py_ssize_t slot_at(self, uint64_t place) noexcept
    @cython.locals(
        found=Py_ssize_t[::1], count=Py_ssize_t, tile=Py_ssize_t, first=Py_ssize_t,
        size=Py_ssize_t, i=Py_ssize_t, code=Py_ssize_t, slot=Py_ssize_t,
    )
    cpdef object find(self, list labels, const Py_ssize_t[::1] codes, Py_ssize_t room=*)
    @cython.locals(i=Py_ssize_t, code=Py_ssize_t, slot=Py_ssize_t)
    cdef void look_ahead(self, list labels, const Py_ssize_t *codes, Py_ssize_t size) except *
    cdef bint plainly_holds(self, Py_ssize_t slot, list labels, Py_ssize_t code) noexcept
    cdef Py_ssize_t confirm(self, object key, Py_ssize_t slot, Py_ssize_t room) except -2


cdef uint64_t mixed(Py_ssize_t code) noexcept
@cython.locals(i=Py_ssize_t)
cpdef bint are_plain(list labels, const Py_ssize_t[::1] codes) except -1
