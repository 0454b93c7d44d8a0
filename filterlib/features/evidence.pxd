# C types for evidence.py. Cython reads this file; Python does not.
cimport cython

cdef frozenset _OPEN_SUFFIXES, _SHORTENERS, _NOTABLE_TAGS
cdef Py_ssize_t LINKS_READ, LINK_CHARS, TARGET_CHARS

@cython.final
cdef class WebLink:
    cdef readonly str host, path, rest
    cdef readonly tuple site
    cdef bint has_login, has_port
    cdef Py_ssize_t host_start, path_start

    @cython.locals(path_end=Py_ssize_t)
    cdef _split(self, str target, authority)

cpdef tuple site(str host)
@cython.locals(word=str)
cpdef bint occurs_in(list words, str text) except -1
cdef str _scale(Py_ssize_t count)
@cython.locals(urls=dict, target=str)
cpdef dict web_links(message)
@cython.locals(found=list, owners=set, url=WebLink, sender=str, owner=str, suffix=str, text=str)
cpdef list of_links(message, dict urls)
@cython.locals(words=list, url=WebLink, start=str, host=str, path=str)
cpdef str link_words(message, dict urls)
cdef str _without_carried_address(str path)
