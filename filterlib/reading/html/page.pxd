# C types for page.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport uint32_t
from filterlib.reading.budget cimport Budget
from filterlib.reading.html.cascade cimport Cascade, Context
from filterlib.reading.html.markup cimport Element, Markup

ctypedef uint32_t[::1] Codes

cdef str _BREAK

cdef class Page:
    cdef public str text, unsure, hidden, incidental
    cdef public list links, hidden_links
    cdef public Py_ssize_t images
    cdef public set tags
    cdef public bint asks_for_password, has_script

cdef class _Renderer:
    cdef Cascade cascade
    cdef Markup markup
    cdef Budget budget
    cdef Page page
    cdef tuple link
    cdef list open, contexts, pieces, unsure_at, hidden, incidental, unparsed

    @cython.locals(opened=list, contexts=list, pieces=list, element=Element)
    cdef Page render(self)
    @cython.locals(opened=list, contexts=list, context=Context)
    cdef Context _context(self)
    @cython.locals(context=Context, sight=int, element=Element)
    cdef _add_text(self, str text)
    cdef _add_attributes(self, str tag, dict attributes)
    cdef _open_link(self, str target)
    @cython.locals(at=Py_ssize_t, text=str)
    cdef _close_link(self)
    @cython.locals(page=Page, pieces=list, marked=list, line=str)
    cdef Page _finish(self)

@cython.locals(renderer=_Renderer)
cpdef Page render(str html, Budget budget)
cdef bint _is_blank(str text) except -1
@cython.locals(text=str, codes=Codes, length=size_t, gap=uint32_t)
cdef str _lines(list pieces)
