cimport cython
from libc.math cimport sqrt

from streamreg.kernels.exact.categories cimport Categories, Naming
from streamreg.kernels.base.clock cimport Clock
from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.base.learner cimport Learner
from streamreg.kernels.base.row cimport Row
from streamreg.kernels.exact.segments cimport Segments
from streamreg.kernels.exact.solver cimport Solver
from streamreg.kernels.base.vectors cimport copy, dot, doubles
from streamreg.kernels.exact.window cimport Window, bring_up_to_date


cdef class Exact(Learner):
    cdef readonly Factor state
    cdef readonly Clock clock
    cdef readonly Solver solver
    cdef public bint one_feature
    cdef readonly long long too_old
    cdef public list too_old_rows
    cdef bint was_too_old
    cdef public Naming naming
    cdef readonly Segments segments
    cdef Factor ridge
    cdef Window window
    cdef bint solved, rotations_predict, only_numbers
    cdef object data
    cdef double *point
    cdef double *coef

    cdef void adopt(self, Factor state) except *
    @cython.locals(found=Categories, named=bint)
    cpdef Categories categories(self)
    cdef int solve(self) except -1
    cdef void predict(self, Row row) except *
    @cython.final
    @cython.locals(categories=Categories)
    cdef int evaluate(self, Row row, const double *coef) except -1
    cdef void learn(self, Row row) except *
    @cython.locals(by_rotations=bint, source=Factor, categories=Categories)
    cdef void predict_learn(self, Row row) except *
    cdef void check_room(self, double t) except *
    cdef int take(self, double weight, double t, Py_ssize_t target) except -1
    cdef void take_in_time(self, double weight, double t) except *
    @cython.locals(provisional=bint, too_old=bint)
    cdef void hear(self, double weight, double t) except *
    cdef double load(self, list waiting_row) except -1
    cdef void forget(self) except *
    cdef void remember(self, double weight, double t, Py_ssize_t target) except *
    cdef Py_ssize_t window_rows(self) noexcept
    cpdef void resize(self, Py_ssize_t features, Py_ssize_t targets) except *
