# C types for layout.py. Cython reads this file; Python does not.
cimport cython
from filterlib.reading.budget cimport Budget
from filterlib.reading.mime cimport Entity

cdef class Layout:
    cdef Budget _budget
    cdef readonly list body, alternatives, attached, attachments, files
    cdef readonly bint missed_files

    cpdef str without_uuencoded(self, str text)
    cdef _visit(self, Entity part, list shown)
    @cython.locals(part=Entity, version=list, versions=list)
    cdef _choose(self, list parts, list shown)
