cimport cython
from libc.math cimport NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint64_t

from streamreg.kernels.text.dates cimport DateReader

cdef int _NO_MARK, _MAX_QUOTED_LINES, _UNCLOSED, _UNFINISHED, _LF, _CR, _QUOTE, _SPACE
cdef int _TAB, _TEXT, _LONGEST_AMOUNT
cdef uint64_t _EACH_BYTE, _SCATTER


cdef uint64_t _bytes_equal(uint64_t word, uint64_t byte) noexcept nogil

cdef bint _is_digit(unsigned char byte) noexcept nogil

cdef int _currency_size(const unsigned char* data, Py_ssize_t at) noexcept nogil


@cython.final
cdef class Scanner:
    cdef bytes _owner
    cdef const unsigned char* _data
    cdef Py_ssize_t _end
    cdef bytearray _end_table
    cdef const unsigned char* _ends
    cdef Py_ssize_t _record_start
    cdef int _delimiter, _numbers_in_line
    cdef bint _final, _aligned
    cdef double _value
    cdef DateReader _dates
    cdef int _breaks, _count, _fewest, _most
    cdef bint _passed_text

    @cython.locals(start=Py_ssize_t, count=int, more=int, text=uint64_t, word=uint64_t,
                   ends=uint64_t, stops=uint64_t)
    cdef Py_ssize_t _skip_cells(self, Py_ssize_t at, int most) noexcept nogil

    @cython.locals(ends=bint)
    cdef inline bint _ends_cell(self, unsigned char byte) noexcept nogil

    cdef inline Py_ssize_t _past_spaces(self, Py_ssize_t at) noexcept nogil

    cdef inline Py_ssize_t _past_blanks(self, Py_ssize_t at) noexcept nogil

    @cython.locals(at=Py_ssize_t, first=int64_t, numbers=int64_t, lines=int64_t)
    cdef bint _encloses_rows(self, Py_ssize_t closing) noexcept nogil

    @cython.locals(data=cython.p_const_uchar, start=Py_ssize_t, left=Py_ssize_t, cells=int,
                   numbers=int, is_number=bint, is_row=bint)
    cdef Py_ssize_t _measure_line(self, Py_ssize_t at) noexcept nogil

    cdef inline Py_ssize_t _number(self, Py_ssize_t at, int mark) noexcept nogil

    @cython.locals(end=Py_ssize_t)
    cdef Py_ssize_t _odd_cell(self, Py_ssize_t at, Py_ssize_t closing, int mark,
                              bint is_time) noexcept nogil

    @cython.locals(data=cython.p_const_uchar, size=Py_ssize_t, first=Py_ssize_t, group=int, k=int,
                   read=Py_ssize_t)
    cdef double _amount(self, Py_ssize_t at, Py_ssize_t end, int mark) noexcept nogil

    @cython.locals(data=cython.p_const_uchar, found=list, cell=Py_ssize_t, left=Py_ssize_t,
                   right=Py_ssize_t, at=Py_ssize_t, bare=bint)
    cpdef list texts(self, const int32_t[:, ::1] cells, tidied)

    @cython.locals(data=cython.p_const_uchar, breaks=int)
    cdef Py_ssize_t _closing_quote(self, Py_ssize_t at) noexcept nogil

    @cython.locals(data=cython.p_const_uchar, at=Py_ssize_t, row=Py_ssize_t, line=int64_t,
                   count=Py_ssize_t, first_cell=Py_ssize_t, start=Py_ssize_t, column=int, slot=int,
                   filled=int, left=Py_ssize_t, right=Py_ssize_t, mark=int, closing=Py_ssize_t,
                   quoted=bint, read=Py_ssize_t, sound=bint, usable=bint, aligned=bint)
    cdef (Py_ssize_t, Py_ssize_t) _scan(
        self, const int32_t[::1] slots, const int32_t[::1] marks, int time_slot,
        double[:, ::1] values, int32_t[:, ::1] records, int32_t[:, ::1] cells) noexcept nogil

    @cython.locals(data=cython.p_const_uchar, cell=Py_ssize_t, left=Py_ssize_t, size=Py_ssize_t,
                   at=Py_ssize_t, key=uint64_t, mask=uint64_t, other=Py_ssize_t)
    cdef void _match(self, const int32_t[:, ::1] cells, int32_t[::1] table,
                     int32_t[::1] firsts) noexcept nogil

    @cython.locals(slot_view=int32_t[::1], mark_view=int32_t[::1],
                   value_view=cython.double[:, ::1], record_view=int32_t[:, ::1],
                   cell_view=int32_t[:, ::1], table=int32_t[::1], first_view=int32_t[::1],
                   rows=Py_ssize_t, count=Py_ssize_t)
    cpdef tuple scan(self, int width, sizes, places, marks, int time_slot, Py_ssize_t max_rows)
