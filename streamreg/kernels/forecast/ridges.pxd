cimport cython

from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.keyed.packing cimport Packing


@cython.locals(packing=Packing)
cdef Packing packing_of(double[:, ::1] states, Py_ssize_t size)
@cython.locals(packing=Packing)
cpdef empty_states(Py_ssize_t count, Py_ssize_t size)
@cython.locals(states=double[:, ::1])
cpdef pack_state(Factor state)
cpdef Factor unpack_state(double[:, ::1] states, Py_ssize_t size)
@cython.locals(packing=Packing, work=Factor)
cpdef void add_rows(
    double[:, ::1] states,
    double decay,
    const Py_ssize_t[::1] groups,
    double[:, ::1] rows,
    const double[::1] weights,
) except *
@cython.locals(packing=Packing, state=Factor, work=Factor)
cpdef void solve_each(
    double[:, ::1] states, double own, double shared, const double[::1] strengths, double[:, ::1] out
) except *
