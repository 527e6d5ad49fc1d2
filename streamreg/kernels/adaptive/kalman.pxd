cimport cython

from streamreg.kernels.base.vectors cimport clear, doubles

cdef enum:
    LANES = 8


@cython.final
cdef class KalmanBank:
    cdef Py_ssize_t size
    cdef object data
    cdef double *cov
    cdef double *coef
    cdef double *inputs
    cdef double *gain

    cdef void resize(self, Py_ssize_t size) except *
    cdef double *variance(self, Py_ssize_t j) noexcept
    cdef void update(self, const double *errors, const double *noise) noexcept
    cdef void project(self) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void correct(self, const double *errors, const double *spread) noexcept
    cdef double *entry(self, Py_ssize_t i, Py_ssize_t j) noexcept
    cdef void shrink(self, Py_ssize_t j, const double *prior) noexcept
    cdef void forget(self, Py_ssize_t j) noexcept
    cdef void decouple(self, Py_ssize_t lane) noexcept
    cdef void copy_lane(self, Py_ssize_t target, Py_ssize_t source) noexcept
