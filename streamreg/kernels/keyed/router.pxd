cimport cython
from libc.math cimport INFINITY, NAN

from streamreg.kernels.base.clock cimport Clock
from streamreg.kernels.exact.rls cimport Exact
from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.keyed.index cimport KeyIndex
from streamreg.kernels.base.learner cimport Learner
from streamreg.kernels.base.row cimport Row
from streamreg.kernels.keyed.store cimport LearnerStore, prefetch
from streamreg.kernels.base.vectors cimport doubles, indices

cdef enum:
    ROWS = 0
    SEEN = 1
    ERROR = 2
    ERROR_WEIGHT = 3
    NOTE = 4
    AHEAD = 6

cdef double ERROR_DECAY, LEAST_ROWS, ROWS_PER_COEFFICIENT, NO_ROOM, OPEN_SHARE


cdef double rows_needed(Py_ssize_t inputs) noexcept nogil
cdef void expect_note(const double *note) noexcept nogil
cdef void score(double *note, double weight, double weighted_square) noexcept nogil


cdef class Router(Learner):
    cdef readonly LearnerStore store
    cdef readonly Clock clock
    cdef public KeyIndex index
    cdef readonly object note_data
    cdef public long long overflow, expired
    cdef public list too_old_rows
    cdef public bint always_scores, crowded
    cdef public Py_ssize_t most_bytes
    cdef Py_ssize_t started
    cdef double min_rows, next_purge, emptied
    cdef double *notes
    cdef readonly object route_data
    cdef Py_ssize_t *route
    cdef Py_ssize_t cursor

    @cython.final
    cdef inline Py_ssize_t next_slot(self) noexcept
    cdef void predict(self, Row row) except *
    cdef void learn(self, Row row) except *
    cdef void predict_learn(self, Row row) except *
    @cython.final
    cdef bint predict_at(self, Py_ssize_t slot, Row row) except -1
    @cython.locals(own=bint)
    @cython.final
    cdef bint learn_at(self, Py_ssize_t slot, Row row, bint predicts) except -1
    @cython.final
    cdef void restart(self, Py_ssize_t slot) except *
    @cython.final
    cdef inline void count_row(self, Py_ssize_t slot, Row row) except *
    @cython.locals(provisional=bint, horizon=double, passed=double, time=double, other=Py_ssize_t)
    @cython.final
    cdef void hear(self, Py_ssize_t slot, Row row) except *
    @cython.final
    cdef inline bint starts(self, Py_ssize_t slot) noexcept
    cpdef Py_ssize_t room_for_keys(self, Py_ssize_t key_bytes) noexcept
    @cython.final
    cdef inline bint is_overfull(self) noexcept
    @cython.locals(mark=double)
    @cython.final
    cdef void make_room(self, Py_ssize_t slot) except *
    cdef void decline(self, Row row) noexcept
    @cython.final
    cdef inline bint is_stale(self, Py_ssize_t slot) noexcept
    @cython.locals(inputs=Py_ssize_t)
    @cython.final
    cdef inline bint is_ready(self, double rows, Learner learner, Row row) noexcept
    @cython.locals(inputs=Py_ssize_t)
    @cython.final
    cdef inline bint is_ready_in(self, double rows, Factor state) noexcept nogil
    @cython.final
    cdef inline bint inputs_decide(self, double rows) noexcept nogil
    @cython.final
    cdef inline bint suffice(self, double rows, Py_ssize_t inputs) noexcept nogil
    cpdef void resize(self, Py_ssize_t features, Py_ssize_t targets) except *
