# C types for evidence.py. Cython reads this file; Python does not.
cimport cython

cdef frozenset _OPEN_SUFFIXES, _SHORTENERS, _NOTABLE_TAGS
cdef Py_ssize_t LINKS_JUDGED, LINKS_READ, LINK_CHARS

cpdef tuple site(str host)
cdef bint _is_telling(str suffix) except -1
cdef str _scale(Py_ssize_t count)
@cython.locals(words=list, start=str, host=str, path=str)
cpdef str link_words(message, dict urls)
cdef str _without_carried_address(str path)
