cimport cython
from libc.math cimport fabs, log, sqrt

from streamreg.kernels.exact.squared cimport SquaredMoments
from streamreg.kernels.base.vectors cimport LINE, Unshared, aligned_zeros, clear, copy, dot, doubles, indices

cdef double NOISE, TINY, WEAK, SWAMPED, DOWNDATE_CHURN, AUDIT_CHURN, AUDITS_PER_CHURN
cdef Py_ssize_t SHORT_ROW

cdef enum:
    TOTALS = 7
    NARROW = 24

cdef extern from *:
    """
    #ifdef __PYX_HAVE__streamreg__kernels__exact__factor
    WIDEST double recentre_wide(void *, const double *, const double *, double);
    WIDEST int rotate_wide(void *, Py_ssize_t, double, double, Py_ssize_t, int);
    #ifdef __GNUC__
    __attribute__((noinline, flatten)) /* Inside its caller it runs out of registers. */
    #endif
    static int rotate_narrow(void *, Py_ssize_t, double, double, Py_ssize_t, int);
    #endif
    """


@cython.final
cdef class Factor:
    cdef readonly Py_ssize_t size, stride
    cdef readonly object data
    cdef public double weight, bulk, count, count2, churn, log_weight, tick
    cdef readonly bint fading
    cdef readonly SquaredMoments squared
    cdef double *mean
    cdef double *carry
    cdef double *spread
    cdef double *pivots
    cdef double *upper
    cdef double *entries
    cdef double *scratch
    cdef double explained
    cdef bint met_noise
    cdef Py_ssize_t strong

    cpdef void reset(self) noexcept nogil
    cdef void write_totals(self, double *out) noexcept nogil
    cdef void read_totals(self, const double *saved) noexcept nogil
    cpdef void assign(self, Factor other) noexcept
    cdef void assign_scatter(self, Factor other) noexcept nogil
    cdef void assign_totals(self, Factor other) noexcept nogil
    @cython.locals(grown=Factor)
    cdef Factor widened(self, Py_ssize_t place, Py_ssize_t count)
    cdef void insert_zeros(self, Py_ssize_t place, Py_ssize_t count) noexcept
    @cython.locals(weak=bint, delicate=bint)
    cdef void add(self, const double *row, double weight, double decay, Py_ssize_t target) noexcept nogil
    @cython.locals(due=bint, sound=bint)
    cdef bint remove(self, const double *row, double weight, double decay) noexcept nogil
    @cython.locals(before=cython.longlong)
    cdef bint add_churn(self, double roundings) noexcept nogil
    cdef inline double count_in(self, const double *row, double weight, double decay) noexcept nogil
    cdef double recentre(self, const double *point, const double *carry, double weight) noexcept nogil
    cdef inline double move_means(self, const double *point, const double *carry, double weight) noexcept nogil
    cdef void shift_mean(self, double share, const double *deviation) noexcept nogil
    cdef bint rotate(self, Py_ssize_t first, double weight, double reference, Py_ssize_t target, bint fading) noexcept nogil
    @cython.locals(small=bint)
    cdef inline bint rotate_through(
        self, Py_ssize_t first, double weight, double reference, Py_ssize_t target, bint fading, bint wide
    ) noexcept nogil
    cdef double rotate_far(self, Py_ssize_t i, double entry, double weight) noexcept nogil
    cdef bint spares(self, Py_ssize_t j, double energy, double reference) noexcept nogil
    @cython.locals(fine=bint)
    cpdef void merge(self, Factor other) noexcept
    cdef void project(self, Factor source, const Py_ssize_t *columns) noexcept
    cpdef void decay(self, double factor) noexcept nogil
    cdef void close_faded(self, double factor) noexcept nogil
    cpdef void uncentre(self) noexcept
    cdef void penalise(self, Py_ssize_t j, double strength) noexcept
    cdef void regress(self, Py_ssize_t j, Py_ssize_t given, double *coef) noexcept nogil
    cdef void substitute(self, Py_ssize_t given, double *values) noexcept nogil
    cdef bint is_weak(self, Py_ssize_t j) noexcept nogil
    cdef bint any_weak(self, Py_ssize_t first) noexcept nogil
    cdef bint is_delicate(self) noexcept nogil
    cdef double own_noise(self, Py_ssize_t j, double churn) noexcept nogil
    cdef bint under_floor(self, Py_ssize_t j, double energy, double reference, double churn) noexcept nogil
    cdef double audited_churn(self) noexcept nogil
    @cython.locals(real=bint)
    cdef bint has_fine_pivot(self) noexcept nogil
    cdef bint is_false(self, Py_ssize_t j) noexcept nogil
    cdef bint has_false_pivot(self, Py_ssize_t columns) noexcept nogil
    cdef void drop_false_pivots(self) noexcept nogil
    cdef void close(self, Py_ssize_t j) noexcept nogil


cpdef Py_ssize_t stride_of(Py_ssize_t size) noexcept
cpdef Py_ssize_t factor_length(Py_ssize_t size) noexcept
cdef double recentre_wide "recentre_wide"(void *factor, const double *point, const double *carry, double weight) noexcept nogil
cdef bint rotate_wide "rotate_wide"(
    void *factor, Py_ssize_t first, double weight, double reference, Py_ssize_t target, bint fading
) noexcept nogil
cdef bint rotate_narrow "rotate_narrow"(
    void *factor, Py_ssize_t first, double weight, double reference, Py_ssize_t target, bint fading
) noexcept nogil
cdef void turn(Unshared row, Unshared entries, double entry, double s, Py_ssize_t count) noexcept nogil
cdef void turn_few(double *row, double *entries, double entry, double s, Py_ssize_t count) noexcept nogil
cdef void turn_pair(double *row, double *entries, double entry, double s) noexcept nogil
