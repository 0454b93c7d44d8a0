# C types for session.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport int64_t
from postsift.protocols.spool cimport Spool

cdef Py_ssize_t MAX_PACKET_BYTES, MAX_NAME_BYTES, MAX_RECIPIENTS, MAX_REMOVALS
cdef unsigned char _NEGOTIATE, _MACROS, _ABORT, _QUIT, _NEXT_CLIENT, _CONNECT, _HELO, _MAIL
cdef unsigned char _RECIPIENT, _HEADER, _BODY, _END_OF_MESSAGE
cdef frozenset _IGNORED

cpdef bytes packet(bytes letter, bytes data=*)
@cython.locals(length=int64_t, at=Py_ssize_t)
cdef int64_t _length_at(bytes data, Py_ssize_t start) except -1
cdef Py_ssize_t _string_end(bytes data, Py_ssize_t start, Py_ssize_t end) except -1
cdef bytes _string(bytes data)
cdef str _text(bytes data)
@cython.locals(path=bytes, start=Py_ssize_t, end=Py_ssize_t)
cdef str _address(bytes data)

@cython.final
cdef class MilterSession:
    cdef public object forgeable
    cdef readonly object actions
    cdef readonly bint has_quit
    cdef object _new_spool, _client
    cdef bytes _buffer, _queue_id, _login
    cdef Py_ssize_t _body_due
    cdef frozenset _answered
    cdef bint _keeps_space, _in_body
    cdef str _client_name, _helo, _sender
    cdef Spool _spool
    cdef list _recipients, _fields, _forged

    cpdef reset(self)
    @cython.locals(
        buffer=bytes, letter=int, out=list, length=int64_t,
        position=Py_ssize_t, size=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t,
    )
    cpdef tuple feed(self, bytes data)
    @cython.locals(end=Py_ssize_t)
    cdef Py_ssize_t _read_body(self, bytes buffer, Py_ssize_t start, list out) except -1
    cdef bytes _negotiate(self, bytes body)
    @cython.locals(name=bytes, rest=bytes)
    cdef _handle(self, int letter, bytes body)
    @cython.locals(name=Py_ssize_t, value=Py_ssize_t, value_end=Py_ssize_t)
    cdef _define(self, bytes data, Py_ssize_t start, Py_ssize_t end)
    @cython.locals(spool=Spool)
    cdef Spool _write(self, data)
    @cython.locals(name=bytes, value=bytes, name_end=Py_ssize_t)
    cdef _add_header(self, bytes data, Py_ssize_t start, Py_ssize_t end)
    cdef Spool _add_body(self, body)
    cdef _end_message(self, bytes body)
    cpdef bint allows(self, action) except -1
    @cython.locals(out=list)
    cpdef bytes edits(self, message, marks)
    cdef list _removals(self, list names)
    cdef bytes _header(self, bytes letter, index, bytes name, bytes value)
