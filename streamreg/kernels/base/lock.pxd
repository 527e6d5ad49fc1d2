cimport cython

from streamreg.kernels.base.signals cimport SIGNALS, PyThread_get_thread_ident

cdef enum:
    READ = 0
    CHANGE = 1
    ROW = 2
    NOBODY = 0
    LOST = 1


@cython.final
cdef class Waiter:
    cdef Lock wanted
    cdef unsigned long thread
    cdef bint insists
    cdef object gate


@cython.final
cdef class Lock:
    cdef unsigned long owner
    cdef Py_ssize_t holds, calls, waiting
    cdef bint composite, changing
    cdef int row_in_use
    cdef readonly tuple parts
    cdef list waiters
    cdef object __weakref__

    cdef int enter(self, int use) except -1
    cdef int claim(self, unsigned long me, int use) except -1
    @cython.locals(in_main_thread=bint)
    cdef int leave(self, int use) except -1
    cpdef int begin_change(self) except -1
    @cython.locals(part=Lock)
    cdef bint acquire(self, unsigned long me, double timeout) except -1
    @cython.locals(part=Lock)
    cdef void release(self) noexcept
    cdef inline void take(self, unsigned long me) noexcept
    cdef inline void give_up(self) noexcept
    @cython.locals(part=Lock, waiter=Waiter)
    cdef bint wait(self, unsigned long me, double timeout) except -1
    @cython.locals(waiter=Waiter)
    cdef void wake(self) noexcept
    @cython.locals(part=Lock)
    cdef bint can_take(self, unsigned long me) except -1
    @cython.locals(waiter=Waiter)
    cdef bint is_open_to(self, unsigned long me) except -1
    @cython.locals(part=Lock)
    cdef bint is_held_by(self, unsigned long thread) except -1


cdef class Locked:
    cdef public Lock _call_lock
