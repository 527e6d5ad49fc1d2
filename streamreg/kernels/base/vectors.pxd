from libc.string cimport memmove

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *address) noexcept nogil
    # A pointer whose numbers no other argument reaches, so that a loop needs no check of that.
    ctypedef double *Unshared "double *__restrict"

# A function that is declared WIDE is compiled, with all that it calls in its module, once for each
# set of vector instructions, and the loader picks one. WIDEST adds AVX-512, which only long loops
# repay. No sum is reordered and no product fused, so every copy gives the same bits.
# Such a function needs a C name, and takes an object as a `void *`.
cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
    #define WIDE static __attribute__((flatten, target_clones("avx2", "default")))
    #define WIDEST static __attribute__((flatten, target_clones("avx512f", "avx2", "default")))
    #else
    #define WIDE static
    #define WIDEST static
    #endif
    #ifdef __PYX_HAVE__streamreg__kernels__base__vectors
    WIDE double long_dot(const double *, const double *, Py_ssize_t);
    WIDE void add_scaled_long(double *, double, const double *, Py_ssize_t);
    #endif
    """

cdef enum:
    LINE = 8
    LONG = 48

cdef double *doubles(double[::1] array) noexcept
cdef object aligned_zeros(Py_ssize_t count)
cdef Py_ssize_t *indices(Py_ssize_t[::1] array) noexcept
cdef void copy(double *target, const double *source, Py_ssize_t size) noexcept nogil
cdef void clear(double *target, Py_ssize_t size) noexcept nogil
cdef double dot(const double *a, const double *b, Py_ssize_t size) noexcept nogil
cdef void add_scaled(double *target, double scale, const double *source, Py_ssize_t size) noexcept nogil
cdef double sum_products(const double *a, const double *b, Py_ssize_t size) noexcept nogil
cdef void add_products(double *target, double scale, const double *source, Py_ssize_t size) noexcept nogil
cdef double long_dot "long_dot"(const double *a, const double *b, Py_ssize_t size) noexcept nogil
cdef void add_scaled_long "add_scaled_long"(double *target, double scale, const double *source, Py_ssize_t size) noexcept nogil
