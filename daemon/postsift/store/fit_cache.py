"""Keep the weights that were last fitted to the corrections, so that a start need not fit again.

The file is used only if all that went into the fit is still the same. It may be deleted at any
time, and a failure to read or write it costs only the fit."""

import contextlib
import functools
import hashlib
import marshal
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import publicsuffixlist

import filterlib
from filterlib import modelfile
from filterlib.learning.site import Site
from postsift.state import State

NAME = "corrections.cache"

_MARSHAL_VERSION = 2  # Later versions can give different bytes for equal values.


@functools.cache
def _code_digest() -> bytes:
    """Of the code that turns stored corrections into weights, so that an upgrade fits afresh.

    The list of public suffixes counts too, since it is upgraded apart from postsift."""
    digest = hashlib.sha256(Path(publicsuffixlist.PSLFILE).read_bytes())
    for folder in Path(filterlib.__file__).parent, Path(__file__).parent:
        for source in sorted(folder.rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.digest()


def key(model: filterlib.Model, corrections: Iterable[tuple[Any, ...]]) -> bytes:
    """Each correction is given as all the numbers, strings and bytes that it consists of."""
    digest = hashlib.sha256(_code_digest() + model.id.encode())
    for correction in corrections:
        digest.update(marshal.dumps(correction, _MARSHAL_VERSION))
    return digest.digest()


def read(folder: Path, key: bytes) -> Site | None:
    with contextlib.suppress(OSError, filterlib.ModelError), (folder / NAME).open("rb") as file:
        if file.read(len(key)) == key:
            return modelfile.site_from_bytes(file.read())
    return None


def write(folder: Path, key: bytes, site: Site | None) -> None:
    """A file that is cut short fails its checksums, so it can be written in place."""
    remove(folder)
    if not site:
        return
    try:
        with open(folder / NAME, "xb", opener=functools.partial(os.open, mode=0o600)) as file:
            file.write(key + modelfile.site_to_bytes(site))
    except OSError:
        remove(folder)


def remove(state: State) -> None:
    if isinstance(state, Path):
        with contextlib.suppress(OSError):
            (state / NAME).unlink()
