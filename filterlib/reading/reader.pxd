# C types for reader.py. Cython reads this file; Python does not.
cimport cython
from filterlib.reading.budget cimport Budget
from filterlib.reading.gateways cimport real_target
from filterlib.reading.html.page cimport Page, render
from filterlib.reading.layout cimport Layout
from filterlib.reading.mime cimport Entity

@cython.final
cdef class _Reader:
    cdef object message
    cdef Layout layout
    cdef Budget budget
    cdef Py_ssize_t max_chars, found_chars

    cdef read(self)
    cdef list _choose(self, list versions, Py_ssize_t most)
    @cython.locals(pages=list, page=Page, text=str, has_doubtful_text=bint)
    cdef _read_body(self)
    @cython.locals(pages=list, page=Page, text=str)
    cdef _read_apart(self, list parts, place)
    @cython.locals(page=Page, links=list, text=str)
    cdef _add_doubtful(self, list pages, Py_ssize_t shown, unsure, hidden)
    cdef _add(self, place, str text, list links)
    cdef list _pages(self, list parts, Py_ssize_t most, place)
    @cython.locals(page=Page, source=str, is_html=bint, is_brief=bint, is_cut=bint)
    cdef Page _page(self, Entity part, place)
    @cython.locals(page=Page)
    cdef Page _render(self, str source, place)
    cdef list _links(self, str text)
    cdef str _unwrap(self, str url)

cpdef list urls_in(str text)
cdef list _as_links(list pairs)
@cython.locals(word=str, words=list, sample=list)
cdef bint _differs(str other, str shown) except -1
