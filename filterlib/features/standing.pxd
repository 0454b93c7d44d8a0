# C types for standing.py. Cython reads this file; Python does not.
cimport cython
from filterlib.features.evidence cimport WebLink, occurs_in, site

cdef Py_ssize_t SITES_JUDGED, MIN_BRAND_LETTERS
cdef str _LITTLE_KNOWN

cdef class Judge:
    cdef object _kinds, _of_host

    @cython.locals(found=list, name=str, local=str, domain=str, sender=str)
    cpdef list of_message(self, message, dict urls)
    @cython.locals(
        url=WebLink, name=str, owner=str, found=list, standings=set, elsewhere=Py_ssize_t,
        has_random=bint, is_random=bint,
    )
    cdef list _of_links(self, dict urls, str own, str sender)
    @cython.locals(words=list, word=str, brand=str, owner=str)
    cdef bint _claims_brand(self, str name, str domain) except -1

cdef list _shape_of_domain(str domain, bint is_little_known)
@cython.locals(registered=str, kinds=long)
cdef str _standing(kinds_of, str host, str owner, str suffix)
