"""Keep the site's secret key, which signs released mail and the links in digests."""

import secrets

from postsift.state import State
from postsift.store.corrections import DATABASE, MAX_READ_WAIT_SECONDS
from postsift.store.sql import transaction

_KEY_BYTES = 32


def site_key(state: State) -> bytes:
    """Whoever asks first makes the key. Raise StateError."""
    query = "SELECT value FROM secrets WHERE name = 'site'"
    with DATABASE.opened(state, MAX_READ_WAIT_SECONDS) as db:
        if not db.execute(query).fetchall():
            with transaction(db):
                make = "INSERT INTO secrets VALUES ('site', ?) ON CONFLICT (name) DO NOTHING"
                db.execute(make, [secrets.token_bytes(_KEY_BYTES)])
        return bytes(db.execute(query).fetchall()[0][0])
