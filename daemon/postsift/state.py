"""Name the place where a site's state is kept: a folder, or a PostgreSQL database."""

import re
from dataclasses import dataclass, field
from pathlib import Path

# A password may stand before the host or among the parameters. libpq takes the first @ or / as the
# end of the user's part, and its errors would then quote the rest of the password as a host's name.
_URL = re.compile(
    r"postgres(?:ql)?://(?:(?P<user>[^:@/]*)(?::[^@/]*)?@)?"
    r"(?P<place>(?:(?:[\w.%-]*|\[[0-9a-f:.]+\])(?::[0-9]+)?,?)*+(?:/[^@?]*)?)(?:\?[^@]*)?",
    re.IGNORECASE,
)
_LOOKS_LIKE_A_URL = re.compile(r"\A[a-z][a-z0-9+]*:/|://|:.*@|\bpassword *=", re.IGNORECASE)


class SecretValueError(ValueError):
    """A bad value that may hold a password, so that its error must not quote it."""


@dataclass(frozen=True)
class PostgresUrl:
    """Its `str` and `repr` leave out the password."""

    shown: str
    secret: str = field(repr=False)

    def __str__(self) -> str:
        return self.shown


State = Path | PostgresUrl


def parse_url(text: str) -> PostgresUrl | None:
    """Return None if `text` is a folder's name. Raise SecretValueError."""
    if not _LOOKS_LIKE_A_URL.search(text):
        return None
    if not (url := _URL.fullmatch(text)) or "=" in url["place"]:
        raise SecretValueError(
            "expected a folder, or postgresql://USER:PASSWORD@HOST:PORT/DATABASE; "
            "in a password, write @ as %40 and / as %2F"
        )
    user = f"{url['user']}@" if url["user"] else ""
    rest = text.partition("://")[2]
    return PostgresUrl(f"postgresql://{user}{url['place']}", f"postgresql://{rest}")
