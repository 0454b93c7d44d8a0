# C types for tokens.py. Cython reads this file; Python does not.
cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

ctypedef uint64_t[::1] Keys
ctypedef uint32_t[::1] Codes
ctypedef uint8_t[::1] Bytes
ctypedef const uint32_t[::1] ConstCodes

cdef uint64_t _BASE, _PAIR_MULTIPLIER, _MASK
cdef uint32_t _SPACE, _UNSEEN, _SYMBOL, _HAN, _DIGIT, _LAST_CODE
cdef const uint32_t[::1] _FOLDING

cdef class Tokens:
    cdef Keys words, shapes
    cdef readonly Codes starts
    cdef readonly object codes, kinds
    cdef readonly list block_starts
    cdef readonly Py_ssize_t count, length

    @cython.locals(
        words=Keys, shapes=Keys, starts=Codes, codes=Codes,
        kinds=Bytes, folding=ConstCodes,
        word=uint64_t, shape=uint64_t, power=uint64_t, new_line=bint,
        padded=str, letter=Py_UCS4, character=uint32_t, entry=uint32_t, code=uint32_t, kind=uint32_t, run=uint32_t,
        size=Py_ssize_t, at=Py_ssize_t, count=size_t, length=size_t, in_block=Py_ssize_t,
        least=Py_ssize_t, most=Py_ssize_t,
    )
    cdef _cut(self, str text, Py_ssize_t body_start)

    @cython.locals(
        found=Codes, codes=Codes, kinds=Bytes,
        at=Py_ssize_t, count=Py_ssize_t,
    )
    cpdef str first_han(self, Py_ssize_t end, Py_ssize_t most)

    @cython.locals(starts=Codes, low=Py_ssize_t, high=Py_ssize_t, middle=Py_ssize_t)
    cpdef Py_ssize_t first_at(self, Py_ssize_t character) except -1

    @cython.locals(codes=Codes, found=list, start=Py_ssize_t, end=Py_ssize_t)
    cpdef list before_numbers(self, Py_ssize_t digits, Py_ssize_t most)

    @cython.locals(
        words=Keys, shapes=Keys, at=Py_ssize_t, first_of_block=Py_ssize_t,
        word=uint64_t, shape=uint64_t, before=uint64_t, shape_before=uint64_t, word_before=uint64_t,
    )
    cpdef put_text_keys(self, Keys keys, Py_ssize_t slot, Py_ssize_t gap, uint64_t shape_salt)

    @cython.locals(words=Keys, shapes=Keys, pair=uint64_t, at=Py_ssize_t)
    cpdef put_field_keys(
        self, Keys keys, Py_ssize_t slot, Py_ssize_t start, Py_ssize_t end,
        uint64_t word_salt, uint64_t shape_salt,
    )
