# C types for markup.py. Cython reads this file; Python does not.
cimport cython
from filterlib.reading.budget cimport Budget

cdef Py_ssize_t CHUNK_BYTES, MAX_OPEN_ELEMENTS, BYTES_PER_UNIT

cdef class Markup:
    cdef readonly list events, starts, sheets, comments
    cdef readonly str rest

cdef class _Recorder:
    cdef Markup markup
    cdef Py_ssize_t depth, last_start
    cdef public object parser

    @cython.locals(at=Py_ssize_t, end=Py_ssize_t, tag=Py_ssize_t, chunk=bytes)
    cpdef Markup parse(self, bytes data, Budget budget)

@cython.locals(data=bytes)
cpdef Markup parse(str html, Budget budget)
@cython.locals(tags=int, references=int, byte=cython.uchar)
cdef Py_ssize_t _cost(bytes chunk) except -1
