# C types for log.py. Cython reads this file; Python does not.
cimport cython

@cython.locals(character=Py_UCS4)
cdef bint _needs_quotes(str text) except -1
@cython.locals(parts=list, text=str)
cpdef str _as_text(dict fields)
cdef _milliseconds(seconds)

cdef class Log:
    cdef public object format
    cdef object _stream

    cpdef write(self, event, dict given)
    @cython.locals(fields=dict, line=str)
    cpdef str line(self, event, dict given)
