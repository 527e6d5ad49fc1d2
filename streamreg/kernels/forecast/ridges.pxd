cimport cython

from streamreg.kernels.exact.factor cimport Factor


@cython.locals(state=Factor)
cpdef void add_rows(
    list states, const Py_ssize_t[::1] groups, double[:, ::1] rows, const double[::1] weights
) except *
@cython.locals(state=Factor, work=Factor)
cpdef void solve_each(
    list states, double own, double shared, const double[::1] strengths, double[:, ::1] out
) except *
