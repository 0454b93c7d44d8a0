"""The hook through which long work reports its progress."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

T = TypeVar("T")


class Track(Protocol):
    def __call__(self, steps: Iterable[T], total: int, description: str) -> Iterable[T]: ...


def silently(steps: Iterable[T], total: int, description: str) -> Iterable[T]:
    return steps
