"""Have glibc's allocator hold less memory. With another C library, this does nothing."""

import ctypes

_libc = ctypes.CDLL(None)


def release_free_memory() -> None:
    """Give free pages back to the system, even those that lie between blocks in use."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
