# C types for rules.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport uint32_t

ctypedef uint32_t[::1] Codes

@cython.final
cdef class _Texts:
    cdef object _raw, _message
    cdef dict _fields

@cython.locals(shown=list, written=list, text=str)
cdef list _forms(list texts)
@cython.locals(codes=Codes, character=Py_UCS4, count=size_t)
cdef str _visible(str text)
cdef bint _is_invisible(uint32_t code) noexcept
@cython.locals(codes=Codes, character=Py_UCS4, count=size_t, is_space=bint, after_space=bint)
cdef str _one_line(str text)
@cython.locals(parts=list)
cdef str _plain_link(str target)
cdef dict _header_fields(raw)
cdef bytes _name(field)
cdef str _header_line(field)
