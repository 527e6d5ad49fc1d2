cimport cython
from libc.math cimport NAN, sqrt

from streamreg.kernels.exact.estimates cimport Estimates
from streamreg.kernels.exact.rls cimport Exact
from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.keyed.store cimport LearnerStore
from streamreg.kernels.exact.solver cimport Solver
from streamreg.kernels.base.vectors cimport add_scaled, clear, copy, dot


@cython.locals(learner=Exact, estimates=Estimates, i=Py_ssize_t, j=Py_ssize_t, baselines=list, place=Py_ssize_t)
cpdef void write_fits(
    LearnerStore store, const Py_ssize_t[::1] slots, Py_ssize_t target, double[:, ::1] coef, double[:, ::1] stderr
) except *
cdef double intercept(Exact learner, Py_ssize_t target, const double *coef) noexcept
@cython.locals(centred=bint)
cdef void write_errors(Estimates estimates, double *out) noexcept
@cython.locals(learner=Exact, state=Factor, slot=Py_ssize_t, out=cython.p_double)
cpdef void write_scores(
    LearnerStore store, Factor pooled, bint centred, Py_ssize_t target, const double[::1] coef, double[:, ::1] scores
) except *
