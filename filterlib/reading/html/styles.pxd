# C types for styles.py. Cython reads this file; Python does not.
cimport cython

cdef frozenset _PROPERTIES

@cython.no_gc
cdef class Style:
    cdef dict normal, important

@cython.locals(kept=list, start=Py_ssize_t, end=Py_ssize_t, closing=Py_ssize_t)
cpdef str without_comments(str css)
@cython.locals(marks=Py_ssize_t, spaces=Py_ssize_t)
cpdef Py_ssize_t cost(str declarations) except -1
@cython.locals(style=Style, start=Py_ssize_t, end=Py_ssize_t)
cpdef Style read_style(str declarations)
@cython.locals(character=Py_UCS4)
cdef Py_ssize_t _end_of_declaration(str text, Py_ssize_t at) except -1
@cython.locals(at=Py_ssize_t)
cdef str _name(str text, Py_ssize_t start, Py_ssize_t end)
cpdef add_presentation(dict effects, str tag, dict attributes)
