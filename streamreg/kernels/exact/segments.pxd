cimport cython
from libc.math cimport exp2, floor

from streamreg.kernels.base.clock cimport Clock
from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.base.vectors cimport copy, doubles, indices

cdef double HALF_LIVES, FADED, SHORT_SEGMENT, SHORTEST_SEGMENT
cdef long long NEVER

cdef enum:
    AT = 0
    SIZE = 1
    WEIGHT = 2
    COUNT = 3
    COUNT2 = 4
    TICK = 5
    HEAD = 6

cpdef Py_ssize_t mark_length(Py_ssize_t size) noexcept nogil
cdef void write_mark(double *mark, Factor state, double rows) noexcept nogil


@cython.final
cdef class Segments:
    cdef readonly long long due
    cdef readonly Py_ssize_t capacity, count
    cdef readonly double length, start
    cdef double planned
    cdef Clock clock
    cdef object records, order_data
    cdef Py_ssize_t room
    cdef double *first
    cdef Py_ssize_t *order

    cdef double *mark(self, Py_ssize_t place) noexcept nogil
    cpdef void cut(self, Factor state, long long rows) noexcept nogil
    @cython.locals(k=Py_ssize_t)
    cpdef void offer(self, const double[:, ::1] marks) noexcept
    @cython.locals(last=double, wanted=bint)
    cdef bint admit(self, double rows, double count2, double tick) noexcept nogil
    cpdef double length_for(self, double span) noexcept nogil
    @cython.locals(in_rows=bint, kept=Py_ssize_t, place=Py_ssize_t, last=double)
    cdef void thin(self, double rows) noexcept nogil
    cdef void drop_oldest(self) noexcept nogil
    cdef void schedule(self, double rows) noexcept nogil
    cpdef void plan(self, long long rows, long long end) noexcept
    @cython.locals(room=Py_ssize_t, place=Py_ssize_t, capacity=Py_ssize_t)
    cpdef void resize(self, Py_ssize_t size, long long rows) except *
    cpdef void rewind(self, long long rows) noexcept
