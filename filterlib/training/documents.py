"""Read labelled mail for training."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from filterlib import mailboxes
from filterlib.corpus import LabelledFile
from filterlib.errors import LimitError
from filterlib.features.recipe import Recipe
from filterlib.reading.message import Message
from filterlib.reading.reader import read
from filterlib.training.batches import in_batches
from filterlib.training.progress import Track, silently


class Document(NamedTuple):
    message: Message
    entry: LabelledFile


def read_documents(
    entries: Sequence[LabelledFile], recipe: Recipe, track: Track = silently
) -> list[Document]:
    """A message past a reading limit is left out: it is judged without the model."""
    piped = any(entry.file == "-" for entry in entries)
    read_batch = partial(_read_batch, text_chars=recipe.text_chars)
    return in_batches(read_batch, entries, track, "Reading", in_this_process=piped)


def _read_batch(entries: Sequence[LabelledFile], text_chars: int) -> list[Document]:
    documents = []
    for entry in entries:
        for _, raw in mailboxes.messages(entry.file):
            try:
                documents.append(Document(read(raw, text_chars), entry))
            except LimitError:
                continue
    return documents
