# C types for request.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport int64_t
from postsift.protocols.spool cimport Spool

@cython.final
cdef class Request:
    cdef readonly Spool spool
    cdef readonly str command, user
    cdef readonly tuple version
    cdef readonly dict tell_headers
    cdef readonly bint is_complete
    cdef bytes _head
    cdef object _length, _inflater
    cdef int64_t _received

    cpdef feed(self, bytes data)
    @cython.locals(line=str, name=str, value=str)
    cdef bytes _feed_head(self, bytes data)
    cdef _read_first_line(self, bytes data)
    cdef _read_header(self, str name, str value)
    cdef _feed_body(self, bytes data)
    cdef _check_size(self, size)
    cdef _complete(self)
