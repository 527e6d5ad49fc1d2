cimport cython


@cython.locals(lag=Py_ssize_t, names=dict, past=dict)
cpdef add_lags(dict row, object history, dict names_by_lag)
@cython.locals(numbers=dict)
cpdef dict numbers_in(dict x, object columns)
