"""Say which model the daemon serves, and when it has changed."""

import filterlib
from postsift.config.schema import Config


def stamp(config: Config) -> object:
    """Something that differs whenever `load` would give another model. It is polled often."""
    if config.model is None:
        return None
    try:
        status = config.model.stat()
    except OSError as error:
        return error.errno
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns


def load(config: Config) -> filterlib.Model:
    """Raise InputError if the model cannot be used."""
    model = filterlib.load(config.model)
    # Whatever a first scan loads, such as the segmenter's dictionary, is then shared by the forks.
    model.classify("Subject: 你好\n\n你好 https://example.org/\n".encode())
    return model
