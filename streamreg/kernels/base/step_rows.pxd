cimport cython


@cython.final
cdef class RowInput:
    cdef readonly dict x, sparse
    cdef readonly object updates, t


cpdef add_terms(object terms, RowInput given, dict row, dict sparse)
@cython.locals(by_label=dict, others=dict)
cpdef dict add_known_categories(dict x, dict names, bint coded, dict sparse)
@cython.locals(left=Py_ssize_t, right=Py_ssize_t, k=Py_ssize_t)
cpdef list add_products(dict row, list factors, list names, list pairs)
cpdef list calls_to_learn(object updates, object y)
@cython.locals(call=tuple)
cpdef call_all(list calls)
cpdef bint all_in(dict x, object known) except -1
cpdef bint has_text(dict x) except -1
@cython.locals(lag=Py_ssize_t, names=dict, past=dict)
cpdef add_lags(dict row, object history, dict names_by_lag)
@cython.locals(numbers=dict)
cpdef dict numbers_in(dict x, object columns)
