cimport cython

from streamreg.kernels.keyed.router cimport NOTE, Router, score


cpdef void score_key(Router router, Py_ssize_t slot, double w, double square) noexcept
@cython.locals(i=Py_ssize_t)
cpdef void score_keys(Router router, const Py_ssize_t[:] slots, const double[:] w, const double[:] squares) except *
