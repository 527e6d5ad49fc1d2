cimport cython
from libc.math cimport NAN

cdef const char *_MONTHS
cdef const char *_WEEKDAYS
cdef const char *_HALVES
cdef int _WHOLE_NAME


@cython.final
cdef class DateReader:
    cdef bytes _pattern_data
    cdef const char *_patterns
    cdef const unsigned char *_data
    cdef Py_ssize_t _size, _current, _at, _end
    cdef bint _any_clock
    cdef int _year, _month, _day, _hour, _minute, _second, _half, _offset
    cdef double _fraction

    @cython.locals(view=cython.double[::1], seconds=object, text=bytes, i=Py_ssize_t)
    cpdef object read_all(self, list cells)

    @cython.locals(tried=Py_ssize_t, length=Py_ssize_t)
    cdef double read(self, const unsigned char *data, Py_ssize_t start, Py_ssize_t end) noexcept nogil

    cdef void _clock(self) noexcept nogil

    @cython.locals(year=int, month=int, hour=int, leap=bint, days=int, clock=int)
    cdef double _seconds(self) noexcept nogil

    @cython.locals(start=Py_ssize_t, k=Py_ssize_t, is_field=bint)
    cdef inline bint _match(self, const char *pattern) noexcept nogil

    @cython.locals(value=int, start=Py_ssize_t, scale=double, _=Py_ssize_t)
    cdef bint _field(self, char directive) noexcept nogil

    @cython.locals(sign=int, hours=int, minutes=int)
    cdef bint _zone(self) noexcept nogil

    @cython.locals(found=bint)
    cdef inline bint _passes(self, unsigned char byte) noexcept nogil

    @cython.locals(start=Py_ssize_t, at=Py_ssize_t, stop=Py_ssize_t, value=int)
    cdef inline int _number(self, int fewest, int most, int low, int high) noexcept nogil

    @cython.locals(number=int, first=int, k=int)
    cdef int _name(self, const char *names, int letters) noexcept nogil
