"""The ways in which a database can fail."""

from postsift.errors import UsageError


class StateError(UsageError):
    """The state cannot be read or written. The text names the database and the cause."""


class DamageError(StateError):
    """A database's content is broken, so trying again will not help."""


class UnavailableError(StateError):
    """The database is locked, down, slow or full, so trying again may help."""


class ReplacedError(StateError):
    """The files that were open are no longer those in the state folder."""
