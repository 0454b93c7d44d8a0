# C types for headers.py. Cython reads this file; Python does not.
cimport cython

@cython.locals(runs=list, at=Py_ssize_t)
cpdef str decode_header(value)
cdef _add_piece(list runs, bytes charset, data)
cdef str _one_line(str text)
@cython.locals(text=str, found=list, before=str, after=str, local=str, domain=str)
cpdef parse_address(bytes value)
