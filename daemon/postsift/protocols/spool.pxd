# C types for spool.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport int64_t
from postsift.telemetry.counters cimport UsageCounters

@cython.final
cdef class SpoolBudget:
    cdef public object max_bytes
    cdef public int64_t free_memory_bytes
    cdef UsageCounters _usage

    cpdef take(self, int64_t size)
    cpdef release(self, int64_t size)

@cython.final
cdef class Spool:
    cdef readonly int64_t size
    cdef readonly object max_bytes
    cdef readonly str failure
    cdef SpoolBudget _budget
    cdef int64_t _taken, _taken_in_memory, _offset
    cdef bytes _start
    cdef object _store

    cpdef write(self, data)
    cdef _make_room(self, int64_t needed)
    cdef _free_memory(self)
    cpdef bytes read(self)
    cpdef close(self)
