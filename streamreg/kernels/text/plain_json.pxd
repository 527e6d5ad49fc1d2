cimport cython
from libc.math cimport NAN, isinf
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from streamreg.kernels.text.decimals cimport read_decimal, word_at
from streamreg.kernels.base.vectors cimport doubles, indices

cdef uint64_t _EACH_BYTE, _SCATTER
cdef Py_ssize_t _KEY_HASHES
cdef Py_ssize_t _MAX_DEPTH, _UNUSED, _ENTRY_SIZE, _BRANCH, _SLOT, _NAME, _LENGTH, _NEXT


cdef bint _is_digit(unsigned char byte) noexcept

@cython.locals(quotes=uint64_t, escapes=uint64_t, under=uint64_t)
cdef uint64_t _stops(uint64_t word) noexcept


@cython.final
cdef class PlainJson:
    cdef Py_ssize_t absent, _marks, _columns, _mask, _stamp, _size, _hash
    cdef bint _escaped, has_new_key
    cdef list _arrays
    cdef object _number_data
    cdef bytearray _name_data, _text_data, _met_data
    cdef Py_ssize_t *found
    cdef Py_ssize_t *_starts
    cdef Py_ssize_t *_places
    cdef Py_ssize_t *_children
    cdef Py_ssize_t *_table
    cdef Py_ssize_t *_last
    cdef Py_ssize_t *_stamps
    cdef Py_ssize_t *_spans
    cdef double *numbers
    cdef unsigned char *_text
    cdef unsigned char *_met
    cdef const unsigned char *_names

    cdef Py_ssize_t *_kept(self, object values) except NULL
    @cython.locals(bucket=Py_ssize_t)
    cdef void _add_key(self, Py_ssize_t branch, bytes name, Py_ssize_t slot) except *
    cdef inline bint _load(self, const unsigned char *record, Py_ssize_t size) noexcept
    @cython.locals(at=Py_ssize_t, column=Py_ssize_t, place=Py_ssize_t, slot=Py_ssize_t)
    cdef bint fits(self, const unsigned char *record, Py_ssize_t size) noexcept
    cdef bytes text_of(self, Py_ssize_t slot)

    @cython.locals(end=Py_ssize_t, slot=Py_ssize_t)
    cdef Py_ssize_t _object(self, Py_ssize_t at, Py_ssize_t branch, int depth) noexcept
    @cython.locals(bucket=Py_ssize_t)
    cdef inline Py_ssize_t *_entry(self, Py_ssize_t at, Py_ssize_t branch) noexcept
    @cython.locals(left=Py_ssize_t, name=cython.p_const_uchar, text=cython.p_const_uchar)
    cdef inline bint _is_at(self, Py_ssize_t *entry, Py_ssize_t at, Py_ssize_t branch) noexcept
    @cython.locals(first=Py_ssize_t, end=Py_ssize_t, whole=Py_ssize_t, bare_point=bint)
    cdef inline Py_ssize_t _cell(self, Py_ssize_t at, Py_ssize_t slot, int depth) noexcept
    @cython.locals(first=Py_ssize_t)
    cdef Py_ssize_t _value(self, Py_ssize_t at, Py_ssize_t branch, int depth) noexcept
    cdef Py_ssize_t _array(self, Py_ssize_t at, int depth) noexcept
    @cython.locals(mixed=uint64_t, word=uint64_t, stops=uint64_t, before=uint64_t)
    cdef inline Py_ssize_t _string(self, Py_ssize_t at, Py_ssize_t branch) noexcept
    @cython.locals(code=int)
    cdef Py_ssize_t _escape(self, Py_ssize_t at) noexcept
    @cython.locals(lead=int, more=int, code=int, k=int, too_long=bint)
    cdef Py_ssize_t _wide_letter(self, Py_ssize_t at) noexcept
    @cython.locals(end=Py_ssize_t)
    cdef inline Py_ssize_t _whole_part(self, Py_ssize_t at) noexcept
    @cython.locals(end=Py_ssize_t)
    cdef inline Py_ssize_t _digits(self, Py_ssize_t at) noexcept
    cdef inline Py_ssize_t _past_spaces(self, Py_ssize_t at) noexcept
    @cython.locals(code=int, k=int, byte=cython.uchar)
    cdef int _hexadecimal(self, Py_ssize_t at) noexcept
