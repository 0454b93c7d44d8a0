# C types for counters.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport int64_t

cdef Py_ssize_t _SKETCH_ROWS

cdef class SharedTable:
    cdef readonly Py_ssize_t columns
    cdef public Py_ssize_t column
    cdef readonly double[::1] cells

    cpdef Py_ssize_t index(self, Py_ssize_t row) except -1
    @cython.locals(total=double, index=Py_ssize_t)
    cpdef double total(self, Py_ssize_t row)

@cython.final
cdef class Series:
    cdef SharedTable _table
    cdef Py_ssize_t _index
    cdef tuple _bounds

    cpdef add(self, double amount=*)
    @cython.locals(row=Py_ssize_t, bound=double)
    cpdef observe(self, double value)

@cython.final
cdef class UsageCounters(SharedTable):
    @cython.locals(code=int64_t)
    cdef (Py_ssize_t, Py_ssize_t) _rows(self, key)
    @cython.locals(first=Py_ssize_t, second=Py_ssize_t)
    cpdef bint take(self, key, int64_t amount, double limit) except -1
    cpdef release(self, key, int64_t amount)
    @cython.locals(first=Py_ssize_t, second=Py_ssize_t)
    cdef (Py_ssize_t, Py_ssize_t) _count(self, key, int64_t amount)

cdef class HourlyCounters(SharedTable):
    pass
