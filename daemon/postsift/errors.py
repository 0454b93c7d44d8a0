"""The error that a command reports to its user."""


class UsageError(Exception):
    """Something the user can mend. It is printed as one line, with exit status 2."""
