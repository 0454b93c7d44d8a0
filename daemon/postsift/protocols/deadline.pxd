# C types for deadline.py. Cython reads this file; Python does not.
cimport cython

cdef double _NEVER

@cython.final
cdef class _SharedTimer:
    cdef object _loop
    cdef set deadlines
    cdef bint _is_running

    cdef add(self, deadline)

@cython.final
cdef class Deadline:
    cdef object _loop, _expire, _timer
    cdef _SharedTimer _shared
    cdef double _due, _timer_due

    @cython.locals(now=double)
    cpdef set(self, double seconds)
    cpdef suspend(self)
    cpdef cancel(self)
    cpdef close(self)
    cpdef arm(self)
