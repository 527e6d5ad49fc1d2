cimport cython
from libc.math cimport NAN

from streamreg.kernels.packing cimport Packing
from streamreg.kernels.router cimport AHEAD, NOTE, ROWS, SEEN, Router, expect_note, score
from streamreg.kernels.shelf cimport PackedShelf, expect_record, prefetch
from streamreg.kernels.sweep cimport Sweep
from streamreg.kernels.vectors cimport doubles

cdef Py_ssize_t RUN_BITS


@cython.locals(shelf=PackedShelf)
cpdef bint can_sweep_keys(Router router) except -1


@cython.final
cdef class KeySweep(Sweep):
    cdef Router router
    cdef Packing packing
    cdef object record_data, note_data
    cdef double *records
    cdef double *notes
    cdef unsigned char[::1] stopped
    cdef Py_ssize_t width, share, share_mask, loaded
    cdef double first_row

    @cython.locals(
        ours=Py_ssize_t[::1], weighted=bint, weight=double, count=Py_ssize_t, left=Py_ssize_t,
        i=Py_ssize_t, k=Py_ssize_t, place=Py_ssize_t, slot=Py_ssize_t, coming=Py_ssize_t,
    )
    cpdef object run_keys(
        self,
        const double[:, :] values,
        const Py_ssize_t[::1] slots,
        const double[:, :] y,
        const double[:] w,
        const Py_ssize_t[::1] route,
        double[:, ::1] predictions,
    )
    cdef void load(self, Py_ssize_t slot) noexcept nogil
    @cython.locals(own=bint)
    cdef bint learn_at(self, Py_ssize_t slot, double weight, double *prediction) noexcept nogil
