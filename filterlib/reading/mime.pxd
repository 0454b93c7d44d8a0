# C types for mime.py. Cython reads this file; Python does not.
cimport cython
from filterlib.reading.budget cimport Budget

cdef unsigned char _CR, _LF, _COLON
cdef Py_ssize_t MAX_DEPTH, HEADER_VALUE_BYTES, WANTED_FIELD_LINES
cdef frozenset _WANTED

cdef class Entity:
    cdef readonly bytes source
    cdef readonly Py_ssize_t start, end, size
    cdef readonly dict headers
    cdef readonly str media_type, name_in_container
    cdef readonly list children
    cdef public bint is_opened

    cpdef bytes header(self, bytes name)
    @cython.locals(detect_bytes=Py_ssize_t)
    cpdef str text(self, Budget budget, Py_ssize_t max_bytes=*)

@cython.final
cdef class _Splitter:
    cdef bytes source
    cdef Budget budget
    cdef dict dash_lines

    cdef Entity message(self, Py_ssize_t start, Py_ssize_t end, int depth)
    @cython.locals(headers=dict, media_type=str, part=Entity, splitter=_Splitter)
    cdef Entity part(self, Py_ssize_t start, Py_ssize_t end, int depth, str default_type)
    cdef _spend_parts(self, Py_ssize_t count)
    @cython.locals(source=bytes, colon=Py_ssize_t, field_end=Py_ssize_t, line_end=Py_ssize_t)
    cdef Py_ssize_t _read_header(self, Py_ssize_t start, Py_ssize_t end, dict found) except -1
    @cython.locals(source=bytes, at=Py_ssize_t)
    cdef Py_ssize_t _colon(self, Py_ssize_t start, Py_ssize_t end) except -2
    @cython.locals(source=bytes)
    cdef Py_ssize_t _field_end(self, Py_ssize_t at, Py_ssize_t end) except -1
    @cython.locals(lines=list, closes=list, spans=list, at=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t)
    cdef list _spans(self, Entity multipart)
    cdef list _lines(self, bytes text, start, end)
    cdef dict _find_dash_lines(self, at)
