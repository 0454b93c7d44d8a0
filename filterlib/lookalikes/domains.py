"""Find the known domain that a sender's domain imitates.

A match gets mail tagged, so each rule leaves out the neighbours that honest owners have.
`bench/lookalikes.py` counts the false matches that remain.
"""

import re
import threading
import unicodedata
import zlib
from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

from filterlib.features.evidence import FREE_MAIL, HOST_CHARS, site
from filterlib.lookalikes.folding import plain, skeleton
from filterlib.lookalikes.pinyin import is_pinyin

LABEL_CHARS = 63  # RFC 1035 section 2.3.4
BUCKETS = 1 << 15
# A bucket of this size takes no more labels to check for typos, which bounds a look-up's time.
FULL_BUCKET_CHARS = 2000


class _Shortest(NamedTuple):
    """How long a known label must be for each kind of imitation to count."""

    homoglyph: int  # In ASCII. One from outside ASCII counts in a label of any length.
    hyphen: int
    slip: int  # A typo that is easy to overlook: see `_is_slip`.
    typo: int


_LOOSE, _STRICT = _Shortest(4, 5, 6, 6), _Shortest(5, 6, 7, 9)
# A label of this length is recognised even under another suffix, or before a country's code.
_DISTINCTIVE_CHARS = 7
_SUFFIXES_IMITATED = {"cam": "com", "cm": "com", "co": "com", "om": "com", "ne": "net"}
# Other suffixes are also words or countries: "known-net.com" and "known-de.com" are honest names.
_SUFFIXES_AFTER_HYPHEN = frozenset(["co", "com", "example", "gov", "org"])
_SIMILAR_LETTERS = [set(pair) for pair in "ao ce co eo ij gq mn nu uv vy ft".split()]
# Registries check who applies for the first kind. Mailing lists add ".invalid" to From.
_HONEST_SUFFIX = re.compile(r"(?:^|\.)(?:(?:edu|gov|mil)(?:\.\w\w)?|ac\.\w\w|bank|invalid)$")
# Unrelated owners share these words, so they add nothing to a label's length.
_TRADE_WORDS = re.compile(
    "bancorp|ban[ck][ao]?|capital|china|cloud|college|daily|digital|energy|express|federal|"
    "financial|first|global|group|hotel|journal|mail|media|national|news|online|press|savings|"
    "shop|soft|state|store|systems|tech|times|trade|travel|trust|university|world"
)
_HOST = re.compile(rf"[^\s.]{{1,{LABEL_CHARS}}}(?:\.[^\s.]{{1,{LABEL_CHARS}}})+")
_HAN = re.compile("[\u3400-\u9fff]")
_LETTERS = re.compile("[a-z-]+")
_ADDING = threading.Lock()  # Not in the index, which must be picklable.


class DomainIndex:
    """Registered domains, indexed by how they look. Threads may add and look up at once.

    `strict` asks for a closer likeness. It is for an index of thousands of domains, where
    a chance likeness to one of them is that much more probable."""

    def __init__(self, domains: Iterable[str] = (), strict: bool = False) -> None:
        self._strict = strict
        self._shortest = _STRICT if strict else _LOOSE
        # Each bucket is one string of domains between spaces. That takes a fraction of the memory
        # of a string for each domain, and a reader never sees a bucket half changed.
        self._buckets: dict[int, str] = {}
        for domain in domains:
            self.add(domain)

    def add(self, domain: str) -> None:
        """Index the registered part of `domain`. Ignore free mail services and malformed names."""
        label, suffix = site(_to_unicode(domain))
        if not suffix or label in FREE_MAIL:
            return
        with _ADDING:
            if self._holds(label, suffix):
                return
            self._append(_look(label), label, suffix)
            if len(label) >= self._shortest.slip and _LETTERS.fullmatch(label):
                for key in _ends(label, len(label), suffix):
                    if len(self._bucket(key)) < FULL_BUCKET_CHARS:
                        self._append(key, label, suffix)

    def imitated(self, domain: str) -> str:
        """The indexed domain, in Punycode, that `domain` looks like without being it or under it.

        Return "" if there is none, or if `domain` is itself in the index."""
        host = _to_unicode(domain)
        label, suffix = site(host)
        if not suffix or _HONEST_SUFFIX.search(suffix) or self._holds(label, suffix):
            return ""
        found = (
            self._by_look(label, suffix)
            or self._by_typo(label, suffix)
            or self._by_prefix(host, label, suffix)
        )
        return ".".join(map(_encode_label, found.split(".")))

    def _bucket(self, key: str) -> str:
        return self._buckets.get(_slot(key), " ")

    def _append(self, key: str, label: str, suffix: str) -> None:
        self._buckets[_slot(key)] = f"{self._bucket(key)}{label}.{suffix} "

    def _holds(self, label: str, suffix: str) -> bool:
        return f" {label}.{suffix} " in self._bucket(_look(label))

    def _by_look(self, label: str, suffix: str) -> str:
        look = _look(label)
        for known in self._bucket(look).split():
            known_label, _, known_suffix = known.partition(".")
            if _look(known_label) != look:
                continue
            length, same_suffix = len(known_label), suffix == known_suffix
            if known_label == label:
                imitates = _SUFFIXES_IMITATED.get(suffix) == known_suffix and (
                    length >= self._shortest.homoglyph
                )
            elif known_label.replace("-", "") == label.replace("-", ""):
                imitates = same_suffix and length >= self._shortest.hyphen
            elif same_suffix:
                imitates = length >= self._shortest.homoglyph or not label.isascii()
            else:
                # The owner of "bücher.de" is likely to own "bucher.com" too.
                imitates = length >= _DISTINCTIVE_CHARS and known_label.isascii()
            if imitates:
                return known
        return ""

    def _by_typo(self, label: str, suffix: str) -> str:
        if not _LETTERS.fullmatch(label):
            return ""
        for length in range(max(len(label) - 1, self._shortest.slip), len(label) + 2):
            for key, end in _ends(label, length, suffix).items():
                for known in self._bucket(key).split():
                    if end in known:
                        known_label, _, known_suffix = known.partition(".")
                        if known_suffix == suffix and self._is_typo(known_label, label):
                            return known
        return ""

    def _is_typo(self, known: str, label: str) -> bool:
        at = _place_of_edit(known, label)
        if at is None or not _LETTERS.fullmatch(known):
            return False
        if self._strict and (at == 0 or known.removesuffix("s") == label.removesuffix("s")):
            return False  # Most such pairs are two honest owners, or one owner's two domains.
        shortest = self._shortest.slip if _is_slip(known, label, at) else self._shortest.typo
        if len(_TRADE_WORDS.sub("", known)) < shortest:
            # What is left is short, but a misspelt trade word is still no accident.
            return len(known) >= shortest + 3 and _breaks_trade_word(known, label)
        return not _are_siblings(known, label, at)

    def _by_prefix(self, host: str, label: str, suffix: str) -> str:
        """Find "known.com" in "known.com.other.net" or in "known-com.net"."""
        labels = host.split(".")
        own = len(labels) - suffix.count(".") - 2  # Where `label` is.
        parts = label.split("-")
        candidates = [
            ("-".join(parts[:at]), ".".join(parts[at:end]))
            for at in range(1, len(parts))
            for end in range(at + 1, min(at + 2, len(parts)) + 1)
            if parts[at] in _SUFFIXES_AFTER_HYPHEN
        ]
        # "known.com.xy" may be under a country's own suffix that the public list lacks.
        last = own if len(suffix) == 2 and len(label) <= 3 else own + 1
        candidates += [
            (labels[at], ".".join(labels[at + 1 : end]))
            for at in range(own)
            for end in range(at + 2, min(at + 3, last) + 1)
        ]
        for known_label, known_suffix in candidates:
            # Brands send from hosts such as "news.de.brand.com".
            shortest = _DISTINCTIVE_CHARS if len(known_suffix) == 2 else self._shortest.homoglyph
            is_telling = len(known_label) >= shortest and known_label != label
            if is_telling and self._holds(known_label, known_suffix):
                return f"{known_label}.{known_suffix}"
        return ""


def _to_unicode(domain: str) -> str:
    """The domain in lower case with Punycode decoded, or "" if it is malformed."""
    if len(domain) > 2 * HOST_CHARS:
        return ""
    host = unicodedata.normalize("NFC", domain.strip().removesuffix(".").lower())
    if len(host) > HOST_CHARS or not _HOST.fullmatch(host):
        return ""
    return ".".join(map(_decode_label, host.split("."))) if "xn--" in host else host


def _decode_label(label: str) -> str:
    """The "idna" codec is not used, because it refuses letters that IDNA 2008 allows."""
    if not label.startswith("xn--"):
        return label
    try:
        decoded = label[4:].encode("ascii").decode("punycode")
    except UnicodeError:
        return label
    return label if decoded.isascii() or decoded.split() != [decoded] else decoded


def _encode_label(label: str) -> str:
    return label if label.isascii() else "xn--" + label.encode("punycode").decode()


def _look(label: str) -> str:
    # Registries keep a name's traditional and simplified forms for one owner, so Han is not folded.
    return skeleton(label if _HAN.search(label) else plain(label)).replace("-", "")


def _slot(key: str) -> int:
    """Unlike `hash`, this is the same in every process."""
    return zlib.crc32(key.encode(errors="replace")) % BUCKETS


def _ends(label: str, length: int, suffix: str) -> dict[str, str]:
    """Each end of `label`, under its key among the known labels that have `length` letters.

    The ends do not touch, so one edit leaves at least one of them as it was."""
    size = (length - 1) // 2
    head, tail = label[:size], label[-size:]
    return {f"{length}<{head}.{suffix}": head, f"{length}>{tail}.{suffix}": tail}


def _place_of_edit(known: str, label: str) -> int | None:
    """Where one letter is added, dropped, changed, or swapped with the next, if that is all."""
    if known == label or abs(len(known) - len(label)) > 1:
        return None
    at = next(at for at, (old, new) in enumerate(zip_longest(known, label)) if old != new)
    old, new = known[at:], label[at:]
    is_swap = old[:2] == new[1::-1] and old[2:] == new[2:]
    return at if is_swap or old[1:] in (new, new[1:]) or old == new[1:] else None


def _is_slip(known: str, label: str, at: int) -> bool:
    """Whether the edit at `at` is a swap, a letter doubled or undoubled, or a similar letter."""
    if len(known) == len(label):
        return known[at + 1 :] != label[at + 1 :] or {known[at], label[at]} in _SIMILAR_LETTERS
    longer = max(known, label, key=len)
    return at > 0 and longer[at] == longer[at - 1]


def _breaks_trade_word(known: str, label: str) -> bool:
    return len(_TRADE_WORDS.findall(label)) < len(_TRADE_WORDS.findall(known))


def _are_siblings(known: str, label: str, at: int) -> bool:
    """Whether two labels that differ at `at` follow a pattern that honest owners share."""
    if len(known[:at].rpartition("-")[2] + known[at:].partition("-")[0]) <= 3:
        return True  # Another abbreviation beside a hyphen: "weber-uk" and "weber-us".
    if is_pinyin(known):
        return is_pinyin(label)  # Other syllables: "hengtai" and "hongtai".
    # The initials of another city or trade: "szhengtai", "shhengtai"; "hengtaijx", "hengtaijs".
    return (is_pinyin(known[2:]) and label.endswith(known[2:])) or (
        is_pinyin(known[:-2]) and label.startswith(known[:-2])
    )
