"""Keep what a browser carries from page to page: its cookies, its form token and its notices."""

import hashlib
import hmac
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
from flask import after_this_request, current_app, g, redirect, render_template, request
from itsdangerous import BadData, URLSafeSerializer
from werkzeug import Response

from postsift.config.schema import Language
from postsift.store.sql import DAY_SECONDS
from postsift.web.installation import Installation
from postsift.web.jobs import inputs, quarantine
from postsift.web.jobs.caller import Caller, Done, JobError, NotPermittedError, UnconfirmedError
from postsift.web.jobs.quarantine import BulkResult
from postsift.wording.phrase import Phrase

PREFERENCE_SECONDS = 365 * DAY_SECONDS
THEMES = ("system", "light", "dark")
MAX_NOTICES = 5
MAX_COOKIE_CHARACTERS = 3500

_LOCAL_PATH = re.compile(r"/(?![/\\])[!-\[\]-~]*")

In = TypeVar("In", bound=inputs.Input)
Notice = tuple[str, str]  # "ok" or "problem", and the text


def site() -> Installation:
    found: Installation = current_app.extensions["postsift"]
    return found


def caller() -> Caller:
    found: Caller = g.caller
    return found


def client() -> str:
    return request.remote_addr or ""


def cookie(name: str) -> str:
    return request.cookies.get(f"postsift_{name}", "")


def set_cookie(name: str, value: str, seconds: int | None = None) -> None:
    """An empty value deletes the cookie."""

    @after_this_request
    def add(response: Response) -> Response:
        response.set_cookie(
            f"postsift_{name}",
            value,
            max_age=seconds if value else 0,
            path=request.script_root or "/",
            secure=site().config.web_url.lower().startswith("https:"),
            httponly=True,
            samesite="Lax",
        )
        return response


def language() -> Language:
    accepted = [tag.lower()[:2] for tag, quality in request.accept_languages if quality]
    choices = cookie("language"), *accepted
    return next((Language(one) for one in choices if one in [*Language]), site().config.language)


def theme() -> str:
    return cookie("theme") if cookie("theme") in THEMES else THEMES[0]


def say(phrase: Phrase) -> str:
    return phrase.say(language())


def _translate(english: str, chinese: str, *values: object) -> str:
    return say(Phrase(english, chinese)).format(*values)


def form_token() -> str:
    """It is derived from `g.secret`: the session's cookie, or the token of a user's link."""
    return hmac.new(g.secret.encode(errors="replace"), b"form", hashlib.sha256).hexdigest()


def refuse_other_sites() -> None:
    """Origin cannot be used for this: with our Referrer-Policy, browsers send it as "null"."""
    if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
        raise NotPermittedError("This form came from another site.", "此表单来自其他网站。")


def check_form_token() -> None:
    if request.method == "POST":
        refuse_other_sites()
        given = request.form.get("form_token", "").encode(errors="replace")
        if not (g.secret and hmac.compare_digest(given, form_token().encode())):
            raise NotPermittedError(
                "This form has expired. Go back, reload the page and try again. Cookies must be "
                "allowed.",
                "表单已过期。请返回并刷新页面后重试，并确认浏览器允许使用 Cookie。",
            )


def here(**changes: object) -> str:
    """This page's address, with these parameters changed. After a form, the page that had it."""
    if request.method == "POST":
        return next_page()
    query = urlencode({k: v for k, v in (request.args.to_dict() | changes).items() if v})
    path = request.script_root + request.path
    return _local(f"{path}?{query}" if query else path)


def _local(address: str) -> str:
    is_ours = _LOCAL_PATH.fullmatch(address) and address.startswith(f"{request.script_root}/")
    return address if is_ours else f"{request.script_root}/"


def next_page() -> str:
    """Where a form asks to go next. It is always one of our own pages."""
    has_form = "form" in vars(request)  # A body that was too large to read must stay unread.
    return _local((request.form if has_form else request.args).get("next", ""))


def given(kind: type[In], **fixed: object) -> In:
    """Read a job's input from the form or the query, without the fields that are the page's own."""
    found = inputs.from_form(kind, request.form if request.method == "POST" else request.args)
    fields = {field.name: field for field in msgspec.structs.fields(kind)}
    blank = {name: "" for name, field in fields.items() if field.required}
    return inputs.read(kind, blank | {k: v for k, v in found.items() if k in fields} | fixed)


def go(address: str, notices: Sequence[Notice] = ()) -> Response:
    """Redirect, and have the next page show these notices."""
    notices = [(kind, text[:500]) for kind, text in notices[:MAX_NOTICES]]
    while len(signed := _signer().dumps(notices)) > MAX_COOKIE_CHARACTERS:
        notices.pop()
    if notices:
        set_cookie("notices", signed, 60)
    return redirect(address, 303)


def _signer() -> URLSafeSerializer:
    return URLSafeSerializer(g.get("secret", ""), salt="notices")


def _take_notices() -> list[Notice]:
    if not (cookie("notices") and g.get("secret")):
        return []
    set_cookie("notices", "")
    try:
        return [*_signer().loads(cookie("notices"))]
    except BadData:
        return []


def act(
    job: Callable[[Caller, In], Done | BulkResult], kind: type[In], **fixed: object
) -> Response | str:
    """Do a form's job, and go on to the next page with the result or the refusal."""
    try:
        result = job(caller(), given(kind, **fixed))
    except UnconfirmedError as error:
        return ask(error.phrase)
    except NotPermittedError:
        raise
    except JobError as error:
        return go(next_page(), [("problem", caller().say(error.phrase))])
    if isinstance(result, Done):
        return go(next_page(), [("ok", result.message)])
    problems = dict.fromkeys(problem for item in result.items for problem in item.problems)
    message = result.message
    if taught := sum(item.taught for item in result.items):
        message += caller().tell(" The filter learned from {}.", "过滤器已学习 {} 封。", taught)
    summary = "ok" if any(item.done for item in result.items) else "problem", message
    # A message's own page may be gone once it is deleted, or once its user has released it.
    is_gone = summary[0] == "ok" and (kind is quarantine.Selection or not caller().role)
    instead = request.form.get("next_if_gone", "") if is_gone else ""
    notices = [summary, *(("problem", problem) for problem in problems)]
    return go(_local(instead) if instead else next_page(), notices)


def is_confirmed() -> bool:
    return "confirm" in request.form


def ask(question: Phrase) -> str:
    """A page that sends the same form again, with `confirm`."""
    fields = [*request.form.items(multi=True), ("confirm", "true")]
    return render_template("confirm.html", question=caller().say(question), fields=fields)


TEMPLATE_GLOBALS: dict[str, Any] = {
    "t": _translate,
    "language": language,
    "theme": theme,
    "here": here,
    "form_token": form_token,
    "take_notices": _take_notices,
}
