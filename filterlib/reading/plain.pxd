# C types for plain.py. Cython reads this file; Python does not.
cimport cython

cdef Py_ssize_t FILLER_CHARS
cdef object _decode_utf_32

cpdef bint is_zero_width(Py_UCS4 character) noexcept
@cython.locals(count=Py_ssize_t, is_blank=bint)
cpdef Py_ssize_t printed_length(str text) except -1
cpdef str from_codes(codes, Py_ssize_t length)
cpdef str without_undecodable(str text)
cdef bint _is_word(Py_UCS4 character) noexcept
@cython.locals(kept=list, kept_from=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t)
cdef str _without_filler(str text)
@cython.locals(ending=Py_ssize_t)
cpdef str tidy(str text)
