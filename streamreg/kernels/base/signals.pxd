cimport cython

cdef extern from "Python.h":
    unsigned long PyThread_get_thread_ident()

# Setting a Python handler also replaces what a library such as polars or asyncio has set in C.
cdef extern from *:
    """
    #include <signal.h>
    #ifdef _WIN32
    #define save_action(number)
    #define restore_action(number)
    #else
    static inline struct sigaction *saved(int n) { static struct sigaction a[NSIG]; return a + n; }
    #define save_action(number) sigaction(number, NULL, saved(number))
    #define restore_action(number) sigaction(number, saved(number), NULL)
    #endif
    """
    void save_action(int number)
    void restore_action(int number)


@cython.final
cdef class Signals:
    cdef unsigned long main_thread
    # Of two types, or the compiler adds to both in one wide step, which stalls.
    cdef Py_ssize_t calls
    cdef int changes
    cdef bint held
    cdef dict handlers, arrived
    cdef list raised
    cdef object note

    cdef int hold(self) except -1
    cdef int resume(self) except -1
    cdef object replace(self, object number, object handler)


cdef Signals SIGNALS
cdef tuple NUMBERS
cdef object get_handler, set_handler
