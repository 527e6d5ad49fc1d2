cimport cython
from cpython.object cimport PyObject
from libc.math cimport fabs
from libc.string cimport memcmp

from streamreg.kernels.base.row cimport Row
from streamreg.kernels.base.values cimport as_number, read_number
from streamreg.kernels.base.vectors cimport prefetch

cdef extern from "Python.h":
    """
    #if PY_VERSION_HEX < 0x030D0000 /* There the public name only passes the call on. */
    #define PyDict_Next(dict, at, key, value) _PyDict_Next(dict, at, key, value, NULL)
    #endif
    """
    Py_ssize_t PyDict_GET_SIZE(object)
    bint PyDict_Next(object, Py_ssize_t *, PyObject **, PyObject **)
    PyObject *PyList_GET_ITEM(object, Py_ssize_t)
    bint PyFloat_Check(PyObject *)
    bint PyLong_CheckExact(PyObject *)
    bint PyBool_Check(PyObject *)
    double PyFloat_AS_DOUBLE(PyObject *)
    bint PyUnicode_CheckExact(PyObject *)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject *)
    bint PyUnicode_IS_COMPACT_ASCII(PyObject *)
    int PyUnicode_Compare(PyObject *, PyObject *)
    unsigned char *PyUnicode_1BYTE_DATA(PyObject *)

ctypedef PyObject *Borrowed

cdef double LARGEST
cdef Py_ssize_t SHORT_ARRAY
cdef object ARRAY, DOUBLE

cdef bint same_text(Borrowed a, Borrowed b) noexcept


@cython.final
cdef class Columns:
    cdef readonly list names
    cdef readonly dict slots
    cdef readonly str role
    cdef public bint fixed, positional, takes_scalar
    cdef readonly bytearray binary
    cdef Py_ssize_t binary_count
    cdef list last_names
    cdef Row last, items

    @cython.locals(k=Py_ssize_t)
    cdef void note_row(self, Row row) noexcept
    @cython.locals(watched=Py_ssize_t[::1], count=Py_ssize_t, place=Py_ssize_t, k=Py_ssize_t)
    cpdef void note_block(self, const double[:, :] values, const Py_ssize_t[::1] slots) except *
    cpdef void note_other_value(self, Py_ssize_t slot) noexcept
    cdef list read(self, object x, Row row)
    @cython.locals(as_buffer=bint)
    cdef list read_other(self, object x, Row row)
    @cython.locals(sound=bint)
    cdef bint read_array(self, const double[:] x, Row row) except -1
    @cython.locals(number=double, slot=Py_ssize_t, known=Py_ssize_t, unknown=list, in_order=bint)
    cdef list read_dict(self, dict x, Row row)
    @cython.locals(name=Borrowed, value=Borrowed, cursor=Py_ssize_t, number=double, plain=bint)
    cdef bint read_familiar(self, object x, Row row) except -1
    @cython.locals(held=list)
    cdef bint read_held(self, dict x, Row row) except -1
    @cython.locals(size=Py_ssize_t, number=double)
    cdef list read_sequence(self, list x, Row row)
    cdef int check_unchanged(self, Py_ssize_t size, Py_ssize_t before) except -1
    cpdef void check_positional(self, Py_ssize_t size) except *
