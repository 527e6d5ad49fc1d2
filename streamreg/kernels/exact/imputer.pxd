cimport cython
from libc.string cimport memcmp

from streamreg.kernels.base.gaps cimport Gaps
from streamreg.kernels.base.learner cimport Learner
from streamreg.kernels.base.row cimport Row
from streamreg.kernels.base.vectors cimport copy, doubles, indices
from streamreg.kernels.exact.categories cimport Categories
from streamreg.kernels.exact.factor cimport Factor
from streamreg.kernels.exact.rls cimport Exact
from streamreg.kernels.exact.solver cimport Solver

cdef Py_ssize_t MOST_VALUES, OVERHEAD_VALUES


@cython.final
cdef class SubModel:
    cdef readonly Py_ssize_t features
    cdef readonly object column_data
    cdef public object estimator
    cdef Py_ssize_t size
    cdef object data
    cdef Solver solver
    cdef Py_ssize_t *columns
    cdef double *coef
    cdef double *solution
    cdef double *stamp

    cdef bint is_current(self, Exact learner) noexcept
    cdef void fit(self, Exact learner, Factor scratch) except *


cdef class Imputer(Gaps):
    cdef dict models, scratch
    cdef Py_ssize_t size, features
    cdef bytearray pattern
    cdef Row filled

    @cython.locals(model=SubModel, solved=bint)
    cdef void predict(self, Learner learner, Row row, Py_ssize_t owner) except *
    cdef void prepare(self, Exact learner) except *
    @cython.locals(model=SubModel, lacking=cython.p_char, key=bytes)
    cdef SubModel find(self, Exact learner, Py_ssize_t owner)
    @cython.locals(lacks=bint)
    cdef void spread(self, Categories categories, char *lacking) noexcept
    @cython.locals(i=Py_ssize_t, j=Py_ssize_t, groups=dict, model=SubModel)
    cpdef dict group(self, Exact learner, const double[:, :] rows)
