# C types for budget.py. Cython reads this file; Python does not.

cdef class Budget:
    cdef public Py_ssize_t markup, style, lines, parts, header_bytes, decode_bytes, detect_bytes
    cdef public Py_ssize_t containers, skim_chars, gateway_link_chars
    cdef public bint missed_text, missed_names
    cdef Py_ssize_t _html_units

    cpdef Py_ssize_t decode(self, Py_ssize_t size) except -1
    cpdef spend_lines(self, Py_ssize_t count)
