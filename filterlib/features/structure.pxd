# C types for structure.py. Cython reads this file; Python does not.
cimport cython

@cython.locals(
    lines=Py_ssize_t, paragraphs=Py_ssize_t, sentences=Py_ssize_t, spaces=Py_ssize_t,
    indent=Py_ssize_t, spaces_before_line=Py_ssize_t, characters=Py_ssize_t,
    in_paragraph=bint, in_sentence=bint, is_space=bint, is_stop=bint, character=Py_UCS4,
)
cpdef list measure(str text)
