"""Turn labelled mail into a matrix of term counts.

The model is asked about more than openings: about windows, other views, and mail with a signature
or a banner. So it is also trained on rows for those, each with its message's label."""

import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from filterlib.errors import CorpusError
from filterlib.features.recipe import Features, Floats, Indices, Keys, Recipe, Window
from filterlib.training.augment import Augmenter
from filterlib.training.batches import in_batches
from filterlib.training.documents import Document
from filterlib.training.progress import Track, silently
from filterlib.training.settings import Settings
from filterlib.vocabulary import Vocabulary, distinct

# A ham gets a row for one random window, and another for each further so many blocks.
BLOCKS_PER_WINDOW, MAX_WINDOWS, MAX_WINDOW_BLOCKS = 25, 4, 10
# The end of its copy gets a row too. A heavier one would also excuse the footers of spam.
MAX_ENDING_BLOCKS, ENDING_SHARE = 3, 0.015
# Of the messages in a dated set, only this share gets such extra rows.
DATED_SHARE = 0.12
LANGUAGE_CHARS = 400

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Dataset:
    """The first rows are the openings of the documents, in order. Any extra rows follow."""

    recipe: Recipe
    documents: Sequence[Document]
    languages: Indices  # A number for each document's language.
    keys: Keys  # The term of each column.
    counts: Any  # A SciPy CSR array. It is boolean if the recipe does not count repeats.
    structure: Floats
    sources: Indices  # The document that each row comes from.
    shares: Floats  # How much each row counts, beside its document's opening.
    spam: Flags

    def row(self, at: int) -> tuple[Indices, Indices]:
        """The columns of a row's terms, and their counts."""
        start, end = self.counts.indptr[at : at + 2]
        return self.counts.indices[start:end].astype(np.intp), self.counts.data[start:end]


class _Row(NamedTuple):
    source: int
    share: float
    features: Features
    window: Window | None = None


def tabulate(
    documents: Sequence[Document],
    recipe: Recipe,
    settings: Settings,
    dated: Collection[str] = (),
    track: Track = silently,
) -> Dataset:
    languages = np.zeros(len(documents), np.intp)
    if settings.balances_languages:
        languages = _languages(documents, track)
    vocabulary = _frequent_terms(documents, recipe, settings.min_messages, track)
    count_type = np.dtype(np.uint16 if recipe.counts_repeats else np.bool_)
    # A bytearray grows in place. A list of arrays would take twice the memory while it is joined.
    columns, counts, structure = bytearray(), bytearray(), bytearray()
    lengths, sources, shares = [], [], []
    for source, share, features, window in _rows(documents, recipe, settings, dated, track):
        row_columns, row_counts = vocabulary.count(features.select(window))
        columns += row_columns.astype(np.int32).tobytes()
        counts += np.minimum(row_counts, 65_535).astype(count_type).tobytes()
        structure += np.array(features.structure, np.float64).tobytes()
        lengths.append(len(row_columns))
        sources.append(source)
        shares.append(share)
    starts = np.cumsum([0, *lengths], dtype=np.int32)
    matrix = sparse.csr_array(
        (np.frombuffer(counts, count_type), np.frombuffer(columns, np.int32), starts),
        shape=(len(sources), len(vocabulary.keys)),
    )
    spam = np.array([documents[source].entry.spam for source in sources])
    return Dataset(
        recipe=recipe,
        documents=documents,
        languages=languages,
        keys=vocabulary.keys,
        counts=matrix,
        structure=np.frombuffer(structure).reshape(len(sources), -1),
        sources=np.array(sources),
        shares=np.array(shares),
        spam=spam,
    )


def _languages(documents: Sequence[Document], track: Track) -> Indices:
    texts = [f"{message.subject} {message.text[:LANGUAGE_CHARS]}" for message, _ in documents]
    names = in_batches(_language_names, texts, track, "Telling languages")
    return np.unique(names, return_inverse=True)[1]


def _language_names(texts: Sequence[str]) -> list[str]:
    import py3langid  # slow to import

    return [py3langid.classify(text)[0] for text in texts]


def _frequent_terms(
    documents: Sequence[Document], recipe: Recipe, min_messages: int, track: Track
) -> Vocabulary:
    """The terms that occur in `min_messages` or more."""
    found = bytearray()
    for message, _ in track(documents, len(documents), "Counting terms"):
        in_views = [recipe.extract(view).keys for view in message.views()]
        found += distinct(np.concatenate(in_views))[0].tobytes()
    keys = np.frombuffer(found, np.uint64)
    keys.sort()
    keys, reach = keys[keys.searchsorted(np.uint64(1)) :], min_messages - 1
    # Each term's first place, if it is still the term `reach` places on.
    is_frequent = keys[reach:] == keys[: max(len(keys) - reach, 0)]
    is_frequent[1:] &= keys[1 : len(is_frequent)] != keys[: max(len(is_frequent) - 1, 0)]
    if not is_frequent.any():
        raise CorpusError(f"no word occurs in {min_messages} messages; give more mail")
    return Vocabulary(keys[reach:][is_frequent])


def _rows(
    documents: Sequence[Document],
    recipe: Recipe,
    settings: Settings,
    dated: Collection[str],
    track: Track,
) -> Iterator[_Row]:
    for source, (message, _) in enumerate(track(documents, len(documents), "Tabulating")):
        yield _Row(source, 1.0, recipe.extract(message))
    if not settings.window_blocks:
        return
    chance = random.Random(0)
    ham = [message for message, entry in documents if not entry.spam]
    augmenter = Augmenter(ham)
    for source, (message, entry) in enumerate(track(documents, len(documents), "Varying")):
        if entry.set in dated and chance.random() >= DATED_SHARE:
            continue
        yield _Row(source, settings.copy_share, copy := recipe.extract(augmenter.copy(message)))
        # Every part of ham is innocent, but not every part of spam is spam.
        if not entry.spam:
            first, *others = map(recipe.extract, message.views())
            yield from (_Row(source, settings.view_share, features) for features in others)
            for window in _random_windows(len(first.bounds) - 1, chance):
                yield _Row(source, settings.window_share, first, window)
            # The copy's last lines are often an added signature, which is a window of its own.
            if (blocks := len(copy.bounds) - 1) > MAX_ENDING_BLOCKS:
                ending = blocks - chance.randint(1, MAX_ENDING_BLOCKS), blocks
                yield _Row(source, ENDING_SHARE, copy, ending)


def _random_windows(blocks: int, chance: random.Random) -> Iterator[Window]:
    for _ in range(min(1 + blocks // BLOCKS_PER_WINDOW, MAX_WINDOWS) if blocks > 4 else 0):
        length = chance.randint(2, min(MAX_WINDOW_BLOCKS, blocks - 1))
        start = chance.randint(0, blocks - length)
        yield start, start + length
