# C types for hashtable.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport uint32_t, uint64_t

ctypedef const uint64_t[::1] ConstKeys
ctypedef const float[::1] ConstSingles
ctypedef float[::1] Singles
ctypedef uint32_t[::1] Places

cdef uint64_t _MASK
cdef size_t _LIKELY_STEPS

cdef class HashTable:
    cdef object _entries
    cdef ConstKeys _keys
    cdef ConstSingles _weights
    cdef uint64_t _homes, _fetched

    @cython.locals(
        keys=ConstKeys, weights=ConstSingles, places=Places, found=Singles, is_known=bint,
        key=uint64_t, homes=uint64_t, fetched=uint64_t, count=size_t, at=size_t, place=size_t,
    )
    cpdef look_up(self, ConstKeys wanted)

    @cython.locals(weights=Singles, total=double, at=Py_ssize_t)
    cpdef double dot(self, ConstKeys wanted, const double[::1] values) except? -1
