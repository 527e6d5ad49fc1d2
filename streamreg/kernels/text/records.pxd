cimport cython

from streamreg.kernels.text.plain_json cimport PlainJson

cdef Py_ssize_t SCHEMA, PAYLOAD, OPERATION, AFTER, BEFORE, CONNECTOR
cdef Py_ssize_t FLAT_OPERATION, FLAT_DELETED, FIRST_COLUMN
cdef Py_ssize_t MAX_RECORD_BYTES, MAX_NESTING, MAX_LABEL_LENGTH, WRAPPED, CHANGE
cdef Py_ssize_t ID_FRAME_BYTES, GUID_FRAME_BYTES, LONGEST_REST
cdef object ABSENT, _decode, _astuple, _Raw, _Struct
cdef dict _OPERATIONS

@cython.locals(text=cython.p_uchar, size=Py_ssize_t, i=Py_ssize_t, depth=int, quoted=bint, escaped=bint)
cpdef bint nests_too_deeply(bytes value) except -1

@cython.locals(size=Py_ssize_t)
cpdef Py_ssize_t frame_size(bytes value) except -1

@cython.final
cdef class RecordReader:
    cdef public str no_label
    cdef public Py_ssize_t passed
    cdef object layout, parser, decode, schema, topic, last_json_schema
    cdef bint expects_json, is_plain
    cdef PlainJson plain
    cdef Py_ssize_t misses, resting
    cdef dict json_frames
    cdef set ignored
    cdef readonly list with_new_keys
    cdef readonly dict changes
    cdef public Py_ssize_t compared
    cdef list types, keys, nodes, schema_converters, frame_converters, converters
    cdef Py_ssize_t[:, ::1] parents, starts, places
    cdef Py_ssize_t[::1] ends
    cdef Py_ssize_t branches, envelope, place, change
    cdef bytes schema_prefix

    cpdef void enter(self, object topic) except *
    @cython.locals(text=bytes, same_schema=bint, size=Py_ssize_t)
    cpdef Py_ssize_t open(self, bytes value) except -1
    @cython.locals(slot=Py_ssize_t)
    cdef inline object _cell(self, Py_ssize_t column)

    @cython.locals(i=Py_ssize_t, j=Py_ssize_t, width=Py_ssize_t, numbers=Py_ssize_t,
                   columns=Py_ssize_t, optional_from=Py_ssize_t, optional_to=Py_ssize_t,
                   buffers=list, places=cython.longlong[:, ::1])
    cpdef tuple read(
        self, values, list topics, list metadata, double[:, ::1] x, double[:, ::1] rest,
        int[:, ::1] codes, tuple optional, Py_ssize_t categories, list times,
    )

    @cython.locals(data=cython.p_const_uchar, frame=Py_ssize_t, head=bytes)
    cdef bint _open_plain(self, bytes buffer, Py_ssize_t start, Py_ssize_t size) except -1
    cdef list _converters_of(self, object json_schema)
    @cython.locals(number=double)
    cdef inline double _number(self, Py_ssize_t column, bint optional) except? -1
    @cython.locals(repeats=bint, spelling=object)
    cdef int _code(self, Py_ssize_t column, bint category, dict labels, dict spellings) except -1
    @cython.locals(branch=Py_ssize_t, below=Py_ssize_t, nodes=list, parent=tuple)
    cdef int _spread(self, object record) except -1
    cdef tuple _values(self, object node, Py_ssize_t branch)
    @cython.locals(first=Py_ssize_t, place=Py_ssize_t, node=tuple)
    cdef inline object _find(self, Py_ssize_t column)
    cdef void _unwrap(self, object schema, bytes value, bint same_schema) except *
    cdef int _use_schema(self, bytes schema) except -1
    cdef bint _is_change(self) except -1
