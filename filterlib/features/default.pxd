# C types for default.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport uint64_t
from filterlib.features.tokens cimport Tokens

ctypedef uint64_t[::1] Keys

cdef Py_ssize_t OPENING_CHARS, SEGMENTED_CHARS

@cython.final
cdef class _Origins:
    cdef readonly tuple basis
    cdef readonly str link_words
    cdef readonly list phrases

cdef tuple _basis(message)

@cython.final
cdef class _Fields:
    cdef Tokens prose, short
    cdef str opening, prose_text, short_text
    cdef Py_ssize_t opening_end
    cdef bint has_windows
    cdef tuple spans
    cdef list phrases, long_words

    @cython.locals(
        prose=Tokens, tokens=Tokens, keys=Keys, long_words=list, bounds=list, measures=list,
        slot=Py_ssize_t, at=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t, subject_end=Py_ssize_t,
    )
    cdef features(self)

cdef str _without_tags(str subject)
@cython.locals(piece=str)
cdef str _without_addresses(str text)
