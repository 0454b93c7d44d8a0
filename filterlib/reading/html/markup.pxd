# C types for markup.py. Cython reads this file; Python does not.
cimport cython
from filterlib.reading.budget cimport Budget

cdef Py_ssize_t CHUNK_BYTES, MAX_OPEN_ELEMENTS, BYTES_PER_UNIT

cdef frozenset _BLOCKS, _CELLS, _LINKS, _RAW_TEXT

@cython.final
@cython.no_gc
cdef class Element:
    cdef readonly str tag
    cdef readonly dict attributes
    cdef bint is_block, is_cell, is_link, holds_raw_text
    cdef Py_ssize_t styling

cdef class Markup:
    cdef readonly dict elements
    cdef readonly list events, sheets, comments
    cdef readonly str rest

cdef class _Recorder:
    cdef Markup markup
    cdef Py_ssize_t depth, last_start
    cdef public object parser

    @cython.locals(at=Py_ssize_t, end=Py_ssize_t, tag=Py_ssize_t, chunk=bytes)
    cpdef Markup parse(self, bytes data, Budget budget)
    @cython.locals(element=Element)
    cdef _add_sheet(self)

@cython.locals(words=list)
cdef tuple _spelling(str tag, dict attributes)
@cython.locals(data=bytes)
cpdef Markup parse(str html, Budget budget)
@cython.locals(tags=int, references=int, byte=cython.uchar)
cdef Py_ssize_t _cost(bytes chunk) except -1
