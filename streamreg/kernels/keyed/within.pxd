cimport cython
from libc.math cimport log

from streamreg.kernels.exact.categories cimport Categories
from streamreg.kernels.base.clock cimport Clock
from streamreg.kernels.exact.rls cimport Exact
from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.keyed.means cimport ROWS, KeyMeans
from streamreg.kernels.base.row cimport Row
from streamreg.kernels.exact.solver cimport Solver
from streamreg.kernels.exact.squared cimport OFFSET, WEIGHT, SquaredMoments
from streamreg.kernels.base.vectors cimport clear, copy, doubles, indices
from streamreg.kernels.exact.window cimport bring_up_to_date

cdef Py_ssize_t AHEAD


cpdef void merge_scatters(Factor state, Factor other) except *


cdef class Within(Exact):
    cdef public KeyMeans keys
    cdef public long long overflow
    cdef public Py_ssize_t slot
    cdef object route_data
    cdef Py_ssize_t *route
    cdef Py_ssize_t left

    cdef void next_key(self) noexcept nogil
    cdef void predict(self, Row row) except *
    cdef void learn(self, Row row) except *
    cdef void predict_learn(self, Row row) except *
    @cython.locals(
        state=Factor, source=Factor, categories=Categories, weighted=bint, unseen=bint, i=Py_ssize_t
    )
    cpdef Py_ssize_t run(
        self,
        const double[:, :] values,
        const Py_ssize_t[::1] slots,
        const double[:, :] y,
        const double[:] w,
        double[:, ::1] predictions,
    ) except -1
    @cython.locals(known=bint, target=Py_ssize_t)
    cdef double predict_add(self, Factor source, double weight) noexcept nogil
    cdef void count_row(self) noexcept nogil
    cdef double value_about(self, Factor centre) noexcept nogil
    @cython.locals(categories=Categories, known=bint)
    cdef void predict_here(self, Row row) except *
    cdef int take(self, double weight, double t, Py_ssize_t target) except -1
    @cython.locals(provisional=bint)
    cdef void hear(self, double weight, double t) except *
    cdef double load(self, list waiting_row) except -1
    cdef void forget(self) except *
    cdef void remember(self, double weight, double t, Py_ssize_t target) except *
    @cython.locals(weak=bint, delicate=bint)
    cdef void add(self, double weight, double decay, Py_ssize_t target) noexcept nogil
    cdef void add_squared(
        self, SquaredMoments squared, const double *deviation, double weight, double moved, bint delicate
    ) noexcept nogil
    cdef void add_within(
        self, Factor factor, double weight, double decay, double remaining, Py_ssize_t target, bint weak
    ) noexcept nogil
    @cython.locals(slot=Py_ssize_t, ours=Py_ssize_t, k=Py_ssize_t)
    cdef void merge_keys(self, KeyMeans other, list slots) except *
    cpdef void resize(self, Py_ssize_t features, Py_ssize_t targets) except *
