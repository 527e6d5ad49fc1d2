cdef double *doubles(double[::1] array) noexcept
cdef Py_ssize_t *indices(Py_ssize_t[::1] array) noexcept
cdef void copy(double *target, const double *source, Py_ssize_t size) noexcept nogil
cdef void clear(double *target, Py_ssize_t size) noexcept nogil
cdef double dot(const double *a, const double *b, Py_ssize_t size) noexcept nogil
cdef void add_scaled(double *target, double scale, const double *source, Py_ssize_t size) noexcept nogil

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *address) noexcept nogil
