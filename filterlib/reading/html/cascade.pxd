# C types for cascade.py. Cython reads this file; Python does not.
cimport cython
from filterlib.reading.budget cimport Budget
from filterlib.reading.html.look cimport Look, restyle
from filterlib.reading.html.markup cimport Element, Markup
from filterlib.reading.html.sheet cimport Rule, read_rules
from filterlib.reading.html.styles cimport (
    Style, add_presentation, cost, read_style, without_comments,
)

cdef Py_ssize_t ELEMENT_UNITS, STEPS_PER_UNIT
cdef dict _BROWSER_STYLE
cdef Style _NO_STYLE

cdef class Context:
    cdef Look look
    cdef object matched, matched_above
    cdef bint is_removed, parts_words
    cdef dict children

@cython.no_gc
cdef class _Step:
    cdef list names, tests
    cdef bint is_child
    cdef object after, bit, rank, rule

cdef class Cascade:
    cdef Context root
    cdef Budget _budget
    cdef object _bits
    cdef dict _steps, _styles, _contexts, _stylings
    cdef frozenset _keys

    @cython.locals(element=Element, name=str)
    cdef _add_sheets(self, Markup markup)
    @cython.locals(step=_Step, compounds=list)
    cdef _add_rule(self, Rule rule, set tested)
    @cython.locals(context=Context)
    cdef Context child(self, Context parent, Element element)
    @cython.locals(words=list)
    cdef Py_ssize_t _styling(self, Element element) except -1
    cdef Context _context(self, Look look, matched, matched_above)
    @cython.locals(base=dict, rules=list, rule=Rule, look=Look, other=Look)
    cdef Context _new_child(self, Context parent, str tag, dict attributes)
    cdef Style _inline(self, str text)
    @cython.locals(names=set, name=str, steps=list, step=_Step, found=list, matched=object)
    cdef _match(self, Context parent, str tag, dict attributes, list rules)
    cdef bint _passes(self, _Step step, set names, dict attributes) except -1
    @cython.locals(context=Context)
    cdef close(self)

@cython.locals(styles=list, style=Style, rule=Rule, effects=dict)
cdef dict _cascade(dict base, list rules, Style inline, Rule also)
