# C types for memo.py. Cython reads this file; Python does not.

cdef Py_ssize_t MAX_KEY_LENGTH
