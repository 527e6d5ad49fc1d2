cimport cython
from libc.math cimport floor

cdef double RESOLUTION, SLACK


@cython.final
@cython.no_gc
cdef class Series:
    cdef list positions, values
    cdef Py_ssize_t start
    cdef long long rows, seen
    cdef double last

    @cython.locals(low=Py_ssize_t, high=Py_ssize_t, middle=Py_ssize_t, found=double)
    cdef Py_ssize_t count_until(self, double position) except -1
    @cython.locals(before=double)
    cdef void put(self, double position, double value, double resolution) except *
    cdef void forget_before(self, double position) except *
    @cython.locals(other=Series)
    cdef Series copy(self)


@cython.final
cdef class Journal:
    cdef long long rows
    cdef double latest
    cdef dict series
    cdef readonly Journal later


@cython.final
cdef class History:
    cdef double span, latest
    cdef bint by_time
    cdef dict series
    cdef long long rows
    cdef Journal journal

    @cython.locals(series=Series)
    cpdef double position(self, object key, double t) except? -1
    @cython.locals(series=Series)
    cpdef double lag(self, object key, double position) except? -1
    @cython.locals(series=Series)
    cpdef double guess(self, object key) except? -1
    @cython.locals(series=Series)
    cpdef void enter(self, object key, double position, double value) except *
    @cython.locals(series=Series)
    cpdef void put(self, object key, double position, double value) except *
    @cython.locals(series=Series)
    cdef void forget_idle_keys(self) except *
    @cython.locals(i=Py_ssize_t)
    cpdef void pass_rows(
        self, list keys, const double[:] t, const double[:] values, double[:, :] found, bint moving
    ) except *
    @cython.locals(i=Py_ssize_t)
    cpdef void put_rows(self, list keys, const double[:] positions, const double[:] values) except *
    @cython.locals(series=Series)
    cdef void keep(self, object key) except *
    @cython.locals(journal=Journal)
    cpdef void rewind(self, Journal mark) except *
    @cython.locals(series=Series)
    cpdef dict get_state(self)
    @cython.locals(series=Series)
    cpdef void set_state(self, dict state) except *
