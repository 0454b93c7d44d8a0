"""Read a job's input from a form, a query or JSON."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar, get_origin

import msgspec
from msgspec import Meta, Struct
from werkzeug.datastructures import MultiDict

from postsift.config import values
from postsift.web.jobs.caller import JobError

PAGE_ROWS = 50
MAX_ROWS = 500

# A database refuses NUL.
Line = Annotated[str, Meta(max_length=500, pattern=r"^[^\u0000]*$")]
Moment = Annotated[
    Line, Meta(description="Unix time, or ISO 8601. Without a zone, it is the server's time.")
]
Limit = Annotated[int, Meta(ge=1, le=MAX_ROWS)]
Number = Annotated[int, Meta(ge=0, lt=2**53)]


class Input(Struct, forbid_unknown_fields=True):
    pass


class Paged(Input, kw_only=True):
    limit: Limit = PAGE_ROWS
    offset: Number = 0


class ById(Input):
    id: Line


class ByNumber(Input):
    number: Number


T = TypeVar("T")


class PageOf(Struct, Generic[T]):
    items: list[T]
    total: int

    @classmethod
    def cut(cls, found: Sequence[T], query: Paged) -> "PageOf[T]":
        return cls([*found[query.offset : query.offset + query.limit]], len(found))


def read(kind: type[T], data: Mapping[str, object]) -> T:
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        raise JobError("The request is not valid: {}.", "请求无效：{}。", error) from None


def from_form(kind: type[Input], form: "MultiDict[str, str]") -> dict[str, Any]:
    """Keep the filled-in fields, each as a list or as one value, as `kind` has it."""
    lists = {
        field.name
        for field in msgspec.structs.fields(kind)
        if get_origin(getattr(field.type, "__origin__", None)) is list
        or get_origin(field.type) is list
    }
    filled = {name: [*filter(None, given)] for name, given in form.lists() if any(given)}
    return {name: given if name in lists else given[-1] for name, given in filled.items()}


def moment(text: str, default: float) -> float:
    if not text.strip():
        return default
    with contextlib.suppress(ValueError):
        is_date = re.fullmatch(r"\d{8}", text.strip())  # such as 20260310
        if not is_date and math.isfinite(seconds := float(text)):
            return seconds
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError):
        raise JobError(
            "“{}” is not a time. Write it like 2026-03-10 09:00.",
            "“{}”不是有效的时间，请写成 2026-03-10 09:00 的形式。",
            text,
        ) from None


def without_name(text: str) -> str:
    """An address may come with a name, as mail programs copy it: `Ann <ann@example.org>`.

    Several addresses are left as they are, and so are refused."""
    name, _, address = text.rpartition("<")
    return address if text.rstrip().endswith(">") and not re.search(r"@.*[,;]", name) else text


def mailbox_or_domain(text: str) -> str:
    try:
        return values.mailbox_or_domain(without_name(text)) if text.strip() else ""
    except ValueError:
        raise JobError(
            "“{}” is neither an address nor a domain. Write it like ann@example.org or "
            "example.org.",
            "“{}”既不是邮箱地址也不是域名，请写成 ann@example.org 或 example.org 的形式。",
            text,
        ) from None


def mailbox(text: str) -> str:
    if "@" not in (found := mailbox_or_domain(text)):
        raise JobError("“{}” is not one mail address.", "“{}”不是一个完整的邮箱地址。", text)
    return found
