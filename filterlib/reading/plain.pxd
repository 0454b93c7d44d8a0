# C types for plain.py. Cython reads this file; Python does not.
cimport cython

cdef Py_ssize_t FILLER_CHARS, _SAMPLE_STEP
cdef str _BLANK_LETTERS

@cython.locals(count=Py_ssize_t)
cpdef Py_ssize_t printed_length(str text) except -1
cpdef str from_codes(codes, Py_ssize_t length)
cpdef str without_undecodable(str text)
@cython.locals(run=Py_ssize_t, at=Py_ssize_t, character=Py_UCS4, is_word=bint)
cdef bint _may_hold_filler(str text) except -1
@cython.locals(ending=Py_ssize_t)
cpdef str tidy(str text)
