# C types for encodings.py. Cython reads this file; Python does not.
cimport cython

@cython.locals(label=str)
cpdef str to_text(bytes data, str charset=*, detect_bytes=*)
@cython.locals(runs=list, whole=list)
cpdef bytes from_base64(data)
