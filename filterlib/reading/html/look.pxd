# C types for look.py. Cython reads this file; Python does not.
cimport cython

cdef double HIDDEN_FONT_PX, UNSURE_FONT_PX, HIDDEN_CONTRAST, UNSURE_CONTRAST

@cython.final
@cython.no_gc
cdef class Look:
    cdef int sight, at_best
    cdef bint invisible, on_image, may_be_reversed, inline
    cdef double font_px, opacity
    cdef tuple colour, fill, background

    cdef Look copy(self)
    cdef tuple key(self)
    cdef Look doubted(self)

@cython.locals(look=Look, has_backdrop=bint, key=str, px=double, ems=double)
cpdef Look restyle(Look parent, dict effects)
cdef int _sight(Look look) except -1
@cython.locals(share=double)
cdef tuple _over(tuple top, tuple beneath, double opacity)
cdef int _obstruction(str key, dict effects) except -1
@cython.locals(red=double, green=double, blue=double)
cdef int _faintness(tuple text, tuple background) except -1
