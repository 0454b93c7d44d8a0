"""Have glibc's allocator hold less memory. With another C library, this does nothing."""

import ctypes

_M_ARENA_MAX = -8  # mallopt(3)

_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "gnu_get_libc_version")


def share_one_arena() -> None:
    """Let threads reuse each other's free memory. They seldom run at once, because of the GIL."""
    if _is_glibc:
        _libc.mallopt(_M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """Give free pages back to the system, even those that lie between blocks in use."""
    if _is_glibc:
        _libc.malloc_trim(0)
