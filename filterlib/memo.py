"""Remember results for the short strings that recur from message to message."""

import functools
from collections.abc import Callable
from typing import AnyStr, TypeVar

T = TypeVar("T")

MAX_KEY_LENGTH = 120


def memoised(entries: int) -> Callable[[Callable[[AnyStr], T]], Callable[[AnyStr], T]]:
    """Like `lru_cache`, but a long argument is not kept, so that a sender cannot fill memory."""

    def decorate(function: Callable[[AnyStr], T]) -> Callable[[AnyStr], T]:
        cached = functools.lru_cache(maxsize=entries)(function)
        return lambda key: cached(key) if len(key) <= MAX_KEY_LENGTH else function(key)

    return decorate
