# C types for vocabulary.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport int32_t, uint64_t

ctypedef const uint64_t[::1] ConstKeys
ctypedef const int32_t[::1] ConstColumns
ctypedef int32_t[::1] Columns

cdef class Vocabulary:
    cdef readonly object keys
    cdef object _arrays, _first_of_frame
    cdef ConstKeys _keys_and_end
    cdef ConstColumns _first_with_top
    cdef int _shift

    @cython.locals(
        keys=ConstKeys, first_with_top=ConstColumns, columns=Columns, shift=int, key=uint64_t,
        count=Py_ssize_t, end=Py_ssize_t, at=Py_ssize_t, column=Py_ssize_t,
    )
    cpdef locate(self, ConstKeys wanted)
