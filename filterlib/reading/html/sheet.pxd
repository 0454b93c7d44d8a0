# C types for sheet.py. Cython reads this file; Python does not.
cimport cython
from filterlib.reading.budget cimport Budget
from filterlib.reading.html.styles cimport Style, cost, read_style, without_comments

cdef int _NEVER, _SOMETIMES, _ALWAYS
cdef Py_ssize_t SHEET_CHARS_PER_UNIT, SELECTOR_CHARS_PER_UNIT, SHEET_UNITS

@cython.no_gc
cdef class Rule:
    cdef object selector
    cdef Style style
    cdef bint certain

@cython.locals(rules=list, selector_list=str, body=str, applies=int, texts=list, style=Style)
cpdef list read_rules(str media, str css, set names, Budget budget)
@cython.locals(start=Py_ssize_t, at=Py_ssize_t, character=Py_UCS4)
cdef bint _may_match(str selector, set names) except -1
@cython.locals(
    blocks=list, open_blocks=list, selector_list=str, head=str, brace=Py_UCS4, condition=int,
    at=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t,
)
cdef list _blocks(int applies, str css, Budget budget)
