"""The default recipe: words, their pairs and shapes, and the evidence around them."""

import functools
import re
from array import array
from collections.abc import Iterator
from math import log1p
from typing import Any

import numpy as np
import rjieba

from filterlib.features import disguise, evidence, spelling, standing, structure
from filterlib.features.recipe import FRAME_BIT, Features, Recipe, Term, key_of
from filterlib.features.tokens import KEYS_PER_TOKEN, Tokens
from filterlib.reading.message import Message

OPENING_CHARS = 3_500
SEGMENTED_CHARS = 200

# Brings the three ratios to the range of the counts before the logarithm.
_STRUCTURE_SCALE = 1, 1, 1, 1, 1, 20, 5, 50
_URL_TAIL = re.compile(r"://[!-~]++")
_ADDRESS_DOMAIN = re.compile(r"@[\w-]++(?:\.[\w-]++)+", re.ASCII)
_LOCAL_PART = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-="
_REST_OF_WORD = re.compile(r"[!-~]*+")
# What a gateway or a mailing list puts in a Subject. It says nothing of the message.
_EXTERNAL = r"ext(?:ern(?:al|e|o)?)?(?: (?:e-?mail|sender))?|caution|外部(?:邮件|郵件|メール)?"
_TAG = (
    r"\[[^\]]{1,40}\]"
    rf"|[(<{{【*]{{1,3}} ?(?:{_EXTERNAL}) ?[)>}}】*]{{1,3}}|(?:{_EXTERNAL}) ?[:：]"
)
# Tags come first, or after prefixes such as "Re:", which stay.
_SUBJECT_TAGS = re.compile(
    r"^((?:\w{1,4} ?[:：] ?){0,3})"
    rf"(?:(?:{_TAG})[ :：-]*){{1,4}}(?=\S)| ?\[(?:{_EXTERNAL})\]",
    re.IGNORECASE,
)


def _salt(label: str) -> int:
    """What sets a family's keys apart."""
    return key_of(label) >> 1


_ONE_KEY = array("Q", [0])
_SHAPE_SALT = _salt("shape")
# For each field of the frame: the salt of its words, and of their shapes if those count.
_FIELD_SALTS = {
    label: (_salt(label) | FRAME_BIT, _salt(f"{label} shape") | FRAME_BIT if has_shapes else 0)
    for label, has_shapes in (
        ("From name", True),
        ("file name", False),
        ("in a link", False),
        ("Subject", True),
    )
}


class DefaultRecipe(Recipe):
    """Version 2 added the windows past the opening and `standing`, and drops a Subject's tags."""

    name = "default"
    newest_version = 2
    segmenter = "rjieba 0.2"
    text_chars = 16_000
    counts_repeats = False
    length_priors = 10.0, 30.0
    frame_length = 0.7
    # The views of a message mostly have the same sender and links, which are then judged once.
    last_origins: "_Origins | None" = None

    @functools.cached_property
    def judge(self) -> standing.Judge:
        return standing.Judge(self.domains)

    def __getstate__(self) -> dict[str, Any]:
        return {k: value for k, value in vars(self).items() if k not in ("judge", "last_origins")}

    def extract(self, message: Message) -> Features:
        return _Fields(self, message).features()

    def describe(self, message: Message) -> dict[int, Term]:
        fields = _Fields(self, message)
        described = zip(fields.features().keys.tolist(), fields.terms(), strict=True)
        # Reversed, so that the first spelling wins.
        return {key: term for key, term in reversed([*described]) if key}


class _Origins:
    """What a message's sender and links say."""

    def __init__(self, recipe: DefaultRecipe, message: Message) -> None:
        self.basis = _basis(message)
        links = evidence.web_links(message)
        self.link_words = evidence.link_words(message, links)
        self.phrases = [*evidence.of_sender(message), *evidence.of_links(message, links)]
        if recipe.version >= 2:
            self.phrases += recipe.judge.of_message(message, links)


def _basis(message: Message) -> tuple[object, ...]:
    return message.sender, message.reply_to, message.links[: evidence.LINKS_JUDGED]


class _Fields:
    """A message's fields as tokens. `features` and `terms` list them in the same order."""

    def __init__(self, recipe: DefaultRecipe, message: Message) -> None:
        origins = recipe.last_origins
        if origins is None or origins.basis != _basis(message):
            origins = recipe.last_origins = _Origins(recipe, message)
        subject, text, rest = message.subject, message.text, ""
        self.has_windows = recipe.version >= 2
        if self.has_windows:
            subject = _without_tags(subject)
            if len(text) > OPENING_CHARS and (cut_word := _REST_OF_WORD.match(text, OPENING_CHARS)):
                rest = _without_addresses(text[cut_word.end() : recipe.text_chars])
        subject = _without_addresses(subject)
        self.opening = _without_addresses(text[:OPENING_CHARS])
        self.prose_text = f"{subject}\n{self.opening}\n{rest}"
        self.prose = prose = Tokens(self.prose_text, len(subject))
        opening_chars = len(subject) + 1 + len(self.opening)
        self.opening_end = prose.first_at(opening_chars)

        name = _without_addresses(message.sender.name[:100])
        files = " ".join([attachment.name for attachment in evidence.files(message)])[:300]
        self.short_text = f"{name}\n{files}\n{origins.link_words}"
        self.short = tokens = Tokens(self.short_text, 0)
        name_end = tokens.first_at(len(name) + 1)
        files_end = tokens.first_at(len(name) + len(files) + 2)
        self.spans = (
            ("From name", tokens, 0, name_end),
            ("file name", tokens, name_end, files_end),
            ("in a link", tokens, files_end, tokens.count),
            ("Subject", prose, 0, prose.block_starts[0]),
        )

        self.phrases = [
            *origins.phrases,
            *evidence.of_attachments(message),
            *evidence.of_layout(message),
            *evidence.of_handles(
                prose.before_numbers(evidence.HANDLE_DIGITS, evidence.HANDLE_CHARS)
            ),
            *disguise.signs(self.short_text, tokens.kinds),
            *disguise.signs(self.prose_text[:opening_chars], prose.kinds[:opening_chars]),
        ]
        # A Chinese word of one or two characters is among the tokens or their pairs already.
        han = prose.first_han(opening_chars, SEGMENTED_CHARS)
        self.long_words = [w for w in rjieba.cut(han, hmm=False) if len(w) > 2] if han[2:] else []

    def features(self) -> Features:
        prose, long_words = self.prose, self.long_words
        subject_end = prose.block_starts[0]
        token_count = self.short.count + subject_end + prose.count
        result = keys = _ONE_KEY * (
            len(self.phrases) + token_count * KEYS_PER_TOKEN + len(long_words)
        )
        slot = 0
        for phrase in self.phrases:
            keys[slot] = _phrase_key(phrase)
            slot += 1
        for label, tokens, start, end in self.spans:
            word_salt, shape_salt = _FIELD_SALTS[label]
            tokens.put_field_keys(keys, slot, start, end, word_salt, shape_salt)
            slot += (end - start) * KEYS_PER_TOKEN
        # The long words go at the start of the first block.
        prose.put_text_keys(keys, slot, len(long_words), _SHAPE_SALT)
        bounds = [slot + subject_end * KEYS_PER_TOKEN]
        for at, word in enumerate(long_words, bounds[0]):
            keys[at] = key_of(word) >> 1
        slot += len(long_words)
        bounds += [slot + start * KEYS_PER_TOKEN for start in prose.block_starts[1:]]
        measures = structure.measure(self.opening)
        return Features(
            np.frombuffer(result, np.uint64),
            [log1p(measures[at] * scale) for at, scale in enumerate(_STRUCTURE_SCALE)],
            slot + self.opening_end * KEYS_PER_TOKEN,
            [*bounds, len(result)] if self.has_windows else [len(result)],
        )

    def terms(self) -> Iterator[Term]:
        yield from (Term(phrase, quotes_message=False) for phrase in self.phrases)
        short = spelling.spell(self.short_text, self.short)
        prose = spelling.spell(self.prose_text, self.prose)
        for label, tokens, start, end in self.spans:
            spelled = prose if tokens is self.prose else short
            yield from map(Term, spelling.field_names(label, spelled[start:end]))
        names, at = [*spelling.text_names(prose)], self.prose.block_starts[0] * KEYS_PER_TOKEN
        yield from map(Term, names[:at] + self.long_words + names[at:])


@functools.lru_cache(maxsize=2048)
def _phrase_key(phrase: str) -> int:
    return key_of(phrase) >> 1 | FRAME_BIT


def _without_tags(subject: str) -> str:
    for character in subject:
        if character in "[(<{【*:：":  # Every tag has one of these.
            return _SUBJECT_TAGS.sub(_keep_prefix, subject)
    return subject


def _keep_prefix(tags: re.Match[str]) -> str:
    return tags[1] or ""


def _without_addresses(text: str) -> str:
    """Cut each URL down to its scheme and each mail address to "@", so no model holds one."""
    if "/" in text and "://" in text:  # The first test is by far the quicker.
        text = _URL_TAIL.sub("://", text)
    if "@" not in text:
        return text
    *before, last = _ADDRESS_DOMAIN.split(text)
    return "@".join([piece.rstrip(_LOCAL_PART) for piece in before] + [last])
