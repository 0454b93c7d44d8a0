# C types for weighing.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport int32_t, uint64_t
from filterlib.vocabulary cimport Vocabulary

ctypedef const uint64_t[::1] Keys
ctypedef const float[::1] ConstSingles
ctypedef float[::1] Singles
ctypedef int32_t[::1] Ints
ctypedef double[::1] Floats

cdef int32_t _EVERY_BLOCK
cdef uint64_t _FRAME_BIT

cdef class Weigher:
    cdef Vocabulary vocabulary
    cdef ConstSingles idf, coefficients

    @cython.locals(
        idf=ConstSingles, coefficients=ConstSingles, weights=Singles,
        columns=Ints, seen=Ints, last_block=Ints,
        new_dots=Floats, new_squares=Floats, window_dots=Floats, window_squares=Floats,
        known=Py_ssize_t, column=int32_t, other=int32_t, reach=int32_t,
        gap=int32_t, block=int32_t, first=int32_t, best_start=int32_t, best_end=int32_t,
        mask=Py_ssize_t, slot=Py_ssize_t, at=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t,
        value=double, dot=double, square=double, length=double, best=double, frame=double,
        frame_dot=double, frame_square=double, opening_dot=double, opening_square=double,
        shared_dot=double, shared_square=double,
    )
    cpdef tuple weigh(self, Keys terms, bounds, Py_ssize_t opening, double prior, int32_t max_blocks)
