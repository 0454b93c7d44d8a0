"""Log staff in and out, and take anybody's choice of language and theme."""

from flask import Blueprint, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from postsift.config.schema import Language
from postsift.store import accounts, credentials
from postsift.store.accounts import Account
from postsift.store.audit import Deed, Via
from postsift.store.credentials import Purpose
from postsift.store.sql import DAY_SECONDS
from postsift.web import browser
from postsift.web.jobs import passwords
from postsift.web.jobs.accounts import LINK_PATH
from postsift.web.jobs.caller import Caller, JobError, NotPermittedError
from postsift.web.jobs.inputs import Input, Line

SESSION_SECONDS = 12 * 3600
BROWSER_SECONDS = 180 * DAY_SECONDS

blueprint = Blueprint("login", __name__)


class _Attempt(Input):
    name: Line
    password: Line


def as_caller(account: Account, via: Via) -> Caller:
    site, client = browser.site(), browser.client()
    return Caller(site, account.name, account.role, via, client, browser.language())


def require_session() -> ResponseReturnValue | None:
    g.secret = browser.cookie("session")
    if not (account := credentials.holder(browser.site().state, Purpose.SESSION, g.secret)):
        wanted = browser.here() if request.method == "GET" else None
        return redirect(url_for("login.form", next=wanted), 303)
    g.caller = as_caller(account, Via.PAGE)
    browser.check_form_token()
    return None


@blueprint.get("/login")
def form(problem: str = "") -> str:
    """Until the log-in, the session's cookie holds a secret that only backs the form's token."""
    if not (secret := browser.cookie("session")):
        browser.set_cookie("session", secret := credentials.new_secret())
    g.secret, has_accounts = secret, bool(accounts.every(browser.site().state))
    page = {"problem": problem, "has_accounts": has_accounts, "next": browser.next_page()}
    return render_template("login.html", **page)


@blueprint.post("/login")
def log_in() -> ResponseReturnValue:
    g.secret = browser.cookie("session")
    try:
        browser.check_form_token()
        attempt, known = browser.given(_Attempt), browser.cookie("browser")
        site, client = browser.site(), browser.client()
        account = passwords.logging_in(site, attempt.name, attempt.password, client, known)
        if not account:
            raise NotPermittedError("The name or the password is wrong.", "账号或密码不正确。")
    except JobError as error:
        return form(browser.say(error.phrase)), error.status
    return _begin_session(account)


@blueprint.get(f"{LINK_PATH}<secret>")
def by_link(secret: str) -> ResponseReturnValue:
    state = browser.site().state
    account = credentials.holder(state, Purpose.LINK, secret)
    if account and request.method == "HEAD":
        return ""
    if not (account and credentials.end(state, secret)):
        problem = NotPermittedError(
            "This link has been used, or has expired.", "此链接已用过或已过期。"
        )
        return form(browser.say(problem.phrase)), problem.status
    return _begin_session(account)


def _begin_session(account: Account) -> ResponseReturnValue:
    state = browser.site().state
    with as_caller(account, Via.PAGE).audited(Deed.LOG_IN, account.name):
        for purpose, seconds in (
            (Purpose.SESSION, SESSION_SECONDS),
            (Purpose.BROWSER, BROWSER_SECONDS),
        ):
            if old := browser.cookie(purpose):
                credentials.end(state, old)
            browser.set_cookie(
                purpose, credentials.issue(state, purpose, account, seconds), seconds
            )
    return redirect(browser.next_page(), 303)


@blueprint.post("/logout")
def log_out() -> ResponseReturnValue:
    if not require_session():
        credentials.end(browser.site().state, g.secret)
        browser.set_cookie("session", "")
    return redirect(url_for("login.form"), 303)


@blueprint.post("/preferences")
def preferences() -> ResponseReturnValue:
    """This needs neither a session nor the database, so it works on every page."""
    browser.refuse_other_sites()
    for name, choices in ("language", tuple(Language)), ("theme", browser.THEMES):
        if request.form.get(name) in choices:
            browser.set_cookie(name, request.form[name], browser.PREFERENCE_SECONDS)
    return redirect(browser.next_page(), 303)
