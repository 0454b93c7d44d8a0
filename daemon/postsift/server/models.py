"""Say which model the daemon serves, and when it has changed."""

from collections.abc import Callable
from pathlib import Path

import filterlib
from postsift.config.schema import Config
from postsift.site import corrections
from postsift.site.database import StateError


def stamp(config: Config) -> object:
    """Something that differs whenever `load` would give another model. It is polled often."""
    taught = config.state and config.state / corrections.DATABASE.name
    return [_stamp(path) for path in (config.model, taught) if path]


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError as error:
        return error.errno
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns


def load(config: Config, excuse: Callable[[StateError], None] | None = None) -> filterlib.Model:
    """Raise InputError if the model cannot be used, and StateError if the corrections cannot.

    Given `excuse`, tell it of the latter and do without them."""
    model = filterlib.load(config.model)
    try:
        model = corrections.adapted(model, config.state, config.policy)
    except StateError as error:
        if not excuse:
            raise
        excuse(error)
    # Whatever a first scan loads, such as the segmenter's dictionary, is then shared by the forks.
    model.classify("Subject: 你好\n\n你好 https://example.org/\n".encode())
    return model
