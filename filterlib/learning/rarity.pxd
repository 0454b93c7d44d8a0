# C types for rarity.py. Cython reads this file; Python does not.
cimport cython

ctypedef const float[:] ConstSingles
ctypedef double[::1] Floats

cdef double UNKNOWN_RARITY, LENGTH_PRIOR

@cython.locals(values=Floats, at=Py_ssize_t, one=double)
cpdef rarities(ConstSingles idf)
@cython.locals(total=double, factor=double, at=size_t)
cpdef normalise(Floats values, size_t start, size_t end, double squared_length)
