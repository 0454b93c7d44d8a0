# C types for disguise.py. Cython reads this file; Python does not.
cimport cython
from filterlib.reading.plain cimport is_zero_width

cdef int _OTHER, _ZERO_WIDTH, _GREEK_OR_CYRILLIC, _STYLED, _LATIN, _CHINESE
cdef int MIN_SPACED_OUT, _HAN, _SPACE, _SYMBOL

@cython.locals(found=dict, at=Py_ssize_t, character=Py_UCS4, sort=int, before=int)
cpdef list signs(str text, bytearray kinds)
cdef int _sort(Py_UCS4 character) noexcept
@cython.locals(at=Py_ssize_t, run=int, sort=int)
cdef int _sort_after(str text, Py_ssize_t start) except -1
@cython.locals(count=int, before=int, kind=int, at=Py_ssize_t)
cdef bint _is_spaced_out(bytearray kinds) except -1
