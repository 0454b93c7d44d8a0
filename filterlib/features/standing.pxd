# C types for standing.py. Cython reads this file; Python does not.
cimport cython

cdef class Judge:
    cdef object _kinds

    @cython.locals(owner=str, suffix=str, registered=str, kinds=long)
    cdef str _standing(self, str host)
