cimport cython

from streamreg.kernels.router cimport NOTE, Router, score


@cython.locals(i=Py_ssize_t)
cpdef void score_keys(Router router, const Py_ssize_t[:] slots, const double[:] w, const double[:] squares) except *
