cimport cython

@cython.locals(pattern=dict, row=dict, rows=list, i=Py_ssize_t, j=Py_ssize_t)
cpdef list as_dicts(tuple names, const double[:, :] values)
