"""Teach the filter, and review or undo what it has been taught."""

from typing import Literal

from msgspec import Struct

import filterlib
from postsift.store import corrections
from postsift.store.audit import Deed
from postsift.store.corrections import JournalEntry, Label, fold_user
from postsift.web.jobs import messages
from postsift.web.jobs.caller import Caller, Done, JobError, MissingError, NotPermittedError
from postsift.web.jobs.inputs import ById, ByNumber, Input, Line, Paged, PageOf
from postsift.web.text import harmless

EXCERPT_CHARACTERS = 300

Lesson = Literal["spam", "ham"]


class KeptLesson(ById):
    label: Lesson


class CorrectionQuery(Paged):
    user: Line = ""


class ByUser(Input):
    user: Line


class CorrectionRow(Struct):
    """A personal correction is a user's own. Any other counts for the whole site."""

    number: int
    time: float
    user: str
    personal: bool
    label: str
    author: str
    subject: str
    excerpt: str
    can_undo: bool


def learn(caller: Caller, raw: bytes, label: Label, reference: str = "") -> Done:
    """Staff teach the whole site, and a user only their own mail. Kept mail has a `reference`."""
    model, deed = caller.site.model(), Deed.TEACH_SPAM if label is Label.SPAM else Deed.TEACH_HAM
    with caller.audited(deed, reference) as note:
        try:
            note.has_changed = caller.desk.learn(raw, label, model, was_kept=bool(reference))
        except filterlib.InputError as error:
            raise JobError("It cannot be learned: {}.", "无法学习这封邮件：{}。", error) from None
    if not note.has_changed:
        return Done(caller.tell("The filter has learned that already.", "过滤器已经学习过了。"))
    if label is Label.SPAM:
        return Done(caller.tell("Learned as spam.", "已学习为垃圾邮件。"))
    return Done(caller.tell("Learned as wanted mail.", "已学习为正常邮件。"))


def teach(caller: Caller, lesson: KeptLesson) -> Done:
    """Learn a kept message as spam or as ham, for the whole site."""
    reference = messages.kept_message(caller, lesson.id).id
    return learn(caller, messages.kept_bytes(caller, reference), Label(lesson.label), reference)


def _can_undo(caller: Caller, entry: JournalEntry) -> bool:
    return caller.is_administrator or (not entry.personal and entry.user == fold_user(caller.name))


def in_force(caller: Caller, query: CorrectionQuery) -> PageOf[CorrectionRow]:
    """List the corrections in force, latest first."""
    numbers = corrections.numbers_in_force(caller.state, query.user.strip() or None)
    page = PageOf.cut(numbers, query)
    rows = [
        CorrectionRow(
            number=entry.number,
            time=entry.time,
            user=harmless(entry.user),
            personal=entry.personal,
            label=str(entry.label),
            author=harmless(entry.message.sender.address),
            subject=harmless(entry.message.subject),
            excerpt=harmless(" ".join(entry.message.text[:EXCERPT_CHARACTERS].split())),
            can_undo=_can_undo(caller, entry),
        )
        for entry in corrections.numbered(caller.state, page.items)
    ]
    return PageOf(rows, page.total)


def undo(caller: Caller, query: ByNumber) -> Done:
    """Undo one correction. Only an administrator may undo somebody else's."""
    if not (found := corrections.numbered(caller.state, [query.number])):
        raise MissingError("That correction is no longer in force.", "这条纠正记录已不再生效。")
    if not _can_undo(caller, entry := found[0]):
        raise NotPermittedError(
            "Only an administrator can undo somebody else's correction.",
            "只有管理员才能撤销他人的纠正。",
        )
    detail = f"{entry.label}, {entry.message.sender.address}"
    with caller.audited(Deed.UNDO_CORRECTION, entry.user, detail):
        corrections.erase(caller.state, entry.number)
    return Done(caller.tell("The correction was undone.", "已撤销这条纠正。"))


def purge(caller: Caller, query: ByUser) -> Done:
    """Erase all of one person's corrections. For administrators."""
    caller.require_administrator()
    with caller.audited(Deed.PURGE_CORRECTIONS, query.user) as note:
        if not (count := corrections.purge(caller.state, query.user)):
            raise MissingError("{} has taught nothing.", "{} 没有任何纠正记录。", query.user)
        note.detail = str(count)
    return Done(caller.tell("Corrections erased: {}.", "已清除 {} 条纠正。", count))
