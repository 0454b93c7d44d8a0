"""Tell whether Latin letters spell Chinese syllables."""

import re

# Initials, and the finals that can follow them. A few of these syllables are not in use.
_SYLLABLE = (
    "[bpm](?:[aei]ng?|a[io]?|ei?|i(?:a[no]|[eu])?|ou?|u)"
    "|[fw](?:[ae]ng?|ai?|ei|ou?|u)"
    "|[dtnl](?:[aeio]ng|[aeiu]n|a[io]?|e|i(?:ang?|ao|[eu])?|ou|u(?:an|[eio])?)|[nl](?:ei|ve?)"
    "|(?:[gkhr]|[zcs]h?)(?:[aeo]ng|[aeu]n|a[io]?|ei?|ou|u(?:ang?|ai?|[io])?)|(?:r|[zcs]h?)i"
    "|[jqx](?:i(?:[ao]?ng|a?n|ao?|[eu])?|u(?:a?n|e)?)"
    "|y(?:[aio]ng|[aiu]n|ao?|[ei]|ou|u(?:an|e)?)"
    "|a[ino]|er|ou"
)
# The bound keeps backtracking cheap.
_PINYIN = re.compile(f"(?:(?:{_SYLLABLE})-?){{1,6}}")


def is_pinyin(text: str) -> bool:
    """Whether `text` is one to six syllables, in lower case, with or without hyphens."""
    return _PINYIN.fullmatch(text) is not None
