"""Define who asks for a job, how that is recorded, and how a job is refused."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

from msgspec import Struct

from postsift.config.schema import Config, Language
from postsift.errors import UsageError
from postsift.quarantine.desk import Actor, Desk
from postsift.state import State
from postsift.store import audit
from postsift.store.accounts import Role
from postsift.store.audit import Deed, Via
from postsift.store.errors import StateError
from postsift.web.installation import Installation
from postsift.web.text import harmless
from postsift.wording.phrase import Phrase


class JobError(UsageError):
    """The job was refused, and nothing was changed."""

    status, code = HTTPStatus.BAD_REQUEST, "invalid"

    def __init__(self, english: str, chinese: str, *values: object) -> None:
        self.phrase = Phrase(english, chinese).format(*values)
        super().__init__(self.phrase.en)


class NotLoggedInError(JobError):
    status, code = HTTPStatus.UNAUTHORIZED, "unauthorized"


class NotPermittedError(JobError):
    status, code = HTTPStatus.FORBIDDEN, "forbidden"


class MissingError(JobError):
    status, code = HTTPStatus.NOT_FOUND, "not_found"


class ConflictError(JobError):
    status, code = HTTPStatus.CONFLICT, "conflict"


class UnconfirmedError(JobError):
    """The job is risky. It will be done if it is asked for again, with `confirm`."""

    status, code = HTTPStatus.CONFLICT, "needs_confirmation"


class TooManyAttemptsError(JobError):
    status, code = HTTPStatus.TOO_MANY_REQUESTS, "too_many_attempts"


class Done(Struct):
    message: str


@dataclass
class AuditNote:
    """A job may fill this in as it learns more."""

    detail: str
    has_changed: bool = True


@dataclass(frozen=True)
class Caller:
    site: Installation
    name: str
    role: Role | None  # None for a user, whose name is their mailbox
    via: Via
    client: str = ""
    language: Language = Language.ENGLISH

    @property
    def config(self) -> Config:
        return self.site.config

    @property
    def state(self) -> State:
        return self.site.state

    @property
    def desk(self) -> Desk:
        return Desk(self.config, Actor(self.name, "" if self.role else self.name))

    @property
    def is_administrator(self) -> bool:
        return self.role is Role.ADMINISTRATOR

    def require_administrator(self) -> None:
        if not self.is_administrator:
            raise NotPermittedError(
                "Only an administrator can do this.", "只有管理员才能执行此操作。"
            )

    def say(self, phrase: Phrase) -> str:
        return harmless(phrase.say(self.language))

    def tell(self, english: str, chinese: str, *values: object) -> str:
        return self.say(Phrase(english, chinese).format(*values))

    @contextlib.contextmanager
    def audited(self, deed: Deed, target: str, detail: str = "") -> Iterator[AuditNote]:
        """The entry is written first, so that nothing is ever done without one.

        After a fault it stays marked as unfinished, since the deed may have been done."""
        number = audit.begin(self.state, self.name, self.via, self.client, deed, target, detail)
        note = AuditNote(detail)
        try:
            yield note
        except JobError:
            audit.withdraw(self.state, number)
            raise
        with contextlib.suppress(StateError):  # The caller must still hear that it was done.
            if note.has_changed:
                audit.finish(self.state, number, note.detail)
            else:
                audit.withdraw(self.state, number)
