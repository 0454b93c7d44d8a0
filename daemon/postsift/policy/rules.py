"""Match a site's own rules against a message.

The patterns are RE2's, whose time grows only in step with the text. All patterns for one field are
matched together, in one pass. Counted repeats such as `.{0,100}` can still make each character
dear on crafted text, so each field has a limit on its time."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

# RE2's work for each character can grow with the size of the compiled pattern.
MAX_PATTERN_SIZE = 30_000
MAX_RULES = 2000
MAX_FIELD_SECONDS = 0.1  # of CPU, for one field of one message
PROBE_BYTES = 1024
_SET_MEMORY_BYTES = 64 * 1024 * 1024  # at most, for one field's patterns and their cached states


class SiteRule(NamedTuple):
    name: str
    points: float
    # By field: "subject", "body", "from", "link", "attachment", "header" or "header:NAME".
    patterns: Mapping[str, str]
    description: str = ""


def _options(max_bytes: int) -> Any:
    import re2  # only some sites need it

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, max_bytes
    return options


def check_pattern(pattern: str) -> bool:
    """Return whether the pattern matches any text at all. Raise ValueError if it is wrong."""
    import re2

    try:
        compiled = re2.compile(pattern, _options(1 << 23))
    except re2.error as error:
        cause = error.args[0]
        cause = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
        hint = "; RE2 has no look-around or back-references" * (
            "perl op" in cause or "\\1" in cause
        )
        raise ValueError(f"expected a regular expression ({cause}{hint})") from None
    if compiled.programsize > MAX_PATTERN_SIZE:
        raise ValueError("expected a smaller pattern, with fewer words or lower repeat counts")
    return bool(compiled.search("") and compiled.search("\x01\n\x01"))


@dataclass
class Rules:
    rules: Sequence[SiteRule] = ()

    def __reduce__(self) -> tuple[type, tuple[Sequence[SiteRule]]]:
        return Rules, (self.rules,)  # compiled patterns cannot be pickled

    @cached_property
    def sets(self) -> dict[str, tuple[Any, list[int]]]:
        """For each field: its compiled patterns, and the number of each one's rule.

        Raise ValueError if they do not fit in memory."""
        import re2

        sets: dict[str, tuple[Any, list[int]]] = {}
        for number, rule in enumerate(self.rules):
            for field, pattern in rule.patterns.items():
                if field not in sets:
                    sets[field] = re2.Set.SearchSet(_options(_SET_MEMORY_BYTES)), []
                sets[field][0].Add(pattern)
                sets[field][1].append(number)
        for field, (patterns, _) in sets.items():
            try:
                patterns.Compile()
            except re2.error:
                raise ValueError(f"the patterns for {field} are too large together") from None
        return sets

    @cached_property
    def _fields_with_repeats(self) -> set[str]:
        return {field for rule in self.rules for field, one in rule.patterns.items() if "{" in one}

    def matching(self, texts: Callable[[str], list[str]]) -> tuple[list[SiteRule], bool]:
        """The rules whose patterns all match, and whether there was time for all the texts.

        One of a field's texts is enough for a match."""
        matched: dict[int, int] = {}
        is_complete, with_repeats = True, self._fields_with_repeats
        for field, (patterns, numbers) in self.sets.items():
            if not (given := texts(field)):
                continue
            hits: set[int] = set()
            is_complete &= _match(patterns, given, field in with_repeats, hits)
            for hit in hits:
                matched[numbers[hit]] = matched.get(numbers[hit], 0) + 1
        rules = self.rules
        return [
            rules[n] for n in sorted(matched) if matched[n] == len(rules[n].patterns)
        ], is_complete


def _match(patterns: Any, texts: list[str], has_repeats: bool, hits: set[int]) -> bool:
    """Add to `hits`, and return False if time ran out.

    RE2 cannot be interrupted, so a long text is first tried in pieces, only to learn its cost."""
    encoded = [text.encode("utf-8", "replace") for text in texts]
    # Reading the clock costs as much as matching a short text.
    is_timed = has_repeats and sum(map(len, encoded)) > PROBE_BYTES
    deadline = time.thread_time() + MAX_FIELD_SECONDS if is_timed else 0
    for data in encoded:
        for start in range(0, len(data), PROBE_BYTES) if is_timed else ():
            if time.thread_time() > deadline:
                return False
            if len(data) > PROBE_BYTES:
                patterns.Match(data[start : start + PROBE_BYTES])
        if found := patterns.Match(data):
            hits.update(found)
    return True
