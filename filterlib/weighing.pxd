# C types for weighing.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport int32_t, uint64_t

ctypedef const uint64_t[::1] ConstKeys
ctypedef uint64_t[::1] Keys
ctypedef float[::1] Singles
ctypedef int32_t[::1] Ints
ctypedef double[::1] Floats

cdef int32_t _NEVER
cdef uint64_t _FRAME_BIT, _MASK, _SECRET_MULTIPLIER

@cython.final
cdef class Terms:
    cdef readonly object keys, weights
    cdef readonly Py_ssize_t frame_end, subject_end, opening_end
    cdef Ints _occurrences, _ends

    @cython.locals(
        distinct=Keys, numbers=Ints, last_block=Ints, occurrences=Ints,
        key=uint64_t, multiplier=uint64_t, number=int32_t, gap=int32_t, block=int32_t, bits=size_t,
        size=size_t, mask=size_t, slot=size_t, at=size_t, start=size_t, end=size_t, count=size_t,
        listed=size_t, frame_end=size_t, opening_end=size_t,
    )
    cdef _collect(self, ConstKeys keys, bounds, size_t opening)

    @cython.locals(dot=double, square=double)
    cdef double _weight(self, size_t start, size_t end, double prior) except? -1

    @cython.locals(weights=Singles, dot=double, square=double, idf=double, number=size_t)
    cdef (double, double) _sums(self, size_t start, size_t end)

    @cython.locals(
        weights=Singles, occurrences=Ints, ends=Ints,
        new_dots=Floats, new_squares=Floats, window_dots=Floats, window_squares=Floats,
        block=size_t, blocks=size_t, best_start=Py_ssize_t, best_end=Py_ssize_t,
        reach=size_t, start=size_t, end=size_t, at=size_t, number=size_t, gap=size_t, first=size_t,
        idf=double, value=double, dot=double, square=double, length=double, best=double,
        subject_dot=double, subject_square=double,
    )
    cpdef tuple heaviest_window(self, double prior, size_t max_blocks)
