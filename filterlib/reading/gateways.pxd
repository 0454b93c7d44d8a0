# C types for gateways.py. Cython reads this file; Python does not.
cimport cython

cdef Py_ssize_t _ENDING_CHARS
cdef frozenset _ENDINGS

@cython.locals(at=Py_ssize_t, end=Py_ssize_t)
cdef bint _may_be_gateway(str url) except -1
cpdef str real_target(str url, int max_depth=*)
